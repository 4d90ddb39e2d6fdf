package audit

import (
	"testing"
	"time"
)

func TestAPeriodCoversWhatItsTimesName(t *testing.T) {
	for query, want := range map[Query]string{
		{Since: "2026-03-01", Until: "2026-03-01"}:                          "03-01 00:00:00 to 03-02 00:00:00",
		{Since: "2026-03-01", Until: "2026-04-01"}:                          "03-01 00:00:00 to 04-01 00:00:00",
		{Since: "2026-03-01 08:00:05", Until: "2026-03-01 08:00:05"}:        "03-01 08:00:05 to 03-01 08:00:06",
		{Since: "2026-03-01 08:00:05 UTC", Until: "2026-03-01 09:30"}:       "03-01 08:00:05 to 03-01 09:31:00",
		{Since: "2026-03-01T08:00:00+02:00", Until: "2026-03-01t09:00:00z"}: "03-01 06:00:00 to 03-01 09:00:00",
	} {
		const layout = "01-02 15:04:05"
		since, until, err := query.period()
		if got := since.UTC().Format(layout) + " to " + until.UTC().Format(layout); got != want || err != nil {
			t.Errorf("%+v covers %s, %v; want %s", query, got, err, want)
		}
	}
}

func TestOnlyATimeOfDayWithNoZoneIsLocal(t *testing.T) {
	for text, want := range map[string]string{
		"2026-03-01 01:00:05": "2026-02-28 23:00:05", "2026-03-01": "2026-03-01", "24h": "24h",
		"2026-03-01T01:00:05Z": "2026-03-01T01:00:05Z", "2026-03-01 01:00:05 UTC": "2026-03-01 01:00:05 UTC",
	} {
		if got := InUTC(text, time.FixedZone("", 2*60*60)); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
