package spending

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"cmpd/internal/costs"
	"cmpd/internal/format/money"
)

const (
	// mostSeries are the keys that get a colour of their own.
	mostSeries = 5
	// others is the key of the rest, which no group or label can have.
	others = "\x00"
	// fewestBars keeps the bars of a short history narrow.
	fewestBars = 14
)

// chart is a stacked bar for each day. Its drawing is 100 high, and each day is 1 wide.
type chart struct {
	series []string
	bars   []bar
	// top is the amount at the drawing's upper edge.
	top float64
}

// bar has an amount for each series.
type bar struct {
	day     string
	amounts []money.Amount
	total   money.Amount
}

func newChart(report *costs.Report, nameOf func(key string) string) (c chart, err error) {
	var keys []string
	for _, item := range report.Items[:min(len(report.Items), mostSeries)] {
		keys, c.series = append(keys, item.Key), append(c.series, nameOf(item.Key))
	}
	points, err := report.History(func(key string) string {
		if slices.Contains(keys, key) {
			return key
		}
		return others
	})
	if slices.ContainsFunc(points, func(point costs.Point) bool { return point.Key == others }) {
		keys, c.series = append(keys, others), append(c.series, "All others")
	}
	days := report.Days()
	for _, day := range days {
		c.bars = append(c.bars, bar{day: day, amounts: make([]money.Amount, len(keys))})
	}
	for _, point := range points {
		at, _ := slices.BinarySearch(days, point.Day)
		b := &c.bars[at]
		b.amounts[slices.Index(keys, point.Key)], b.total = point.Monthly, b.total.Plus(point.Monthly)
		c.top = max(c.top, b.total.InexactFloat64())
	}
	c.top = roundUp(c.top)
	return c, err
}

// roundUp gives a number for an axis, of which half is round too.
func roundUp(highest float64) float64 {
	if highest <= 1 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(highest)))
	return math.Ceil(highest/power) * power
}

func (c chart) axis() []string {
	return []string{strconv.FormatFloat(c.top, 'f', -1, 64), strconv.FormatFloat(c.top/2, 'f', -1, 64), "0"}
}

func (c chart) width() int { return max(len(c.bars), fewestBars) }

// span names the first and the last day.
func (c chart) span() string {
	if len(c.bars) == 1 {
		return c.bars[0].day
	}
	return c.bars[0].day + " to " + c.bars[len(c.bars)-1].day
}

// summary is the chart for one who can't see it.
func (c chart) summary(currency string) string {
	first, last := c.bars[0], c.bars[len(c.bars)-1]
	return fmt.Sprintf("The monthly cost was %s on %s, and is %s today. The table below has each day.",
		first.total.In(currency), first.day, last.total.In(currency))
}

// piece is one series' part of a bar.
type piece struct{ class, x, y, height, title string }

func (c chart) pieces() (pieces []piece) {
	number := func(f float64) string { return strconv.FormatFloat(f, 'f', 2, 64) }
	for i, b := range c.bars {
		x, y := float64(c.width()-len(c.bars)+i)+0.1, 100.0
		for series, amount := range b.amounts {
			if height := 100 * amount.InexactFloat64() / c.top; height > 0 {
				y -= height
				pieces = append(pieces, piece{
					seriesClass(series), number(x), number(y), number(height),
					b.day + ", " + c.series[series] + ": " + amount.Rounded(),
				})
			}
		}
	}
	return pieces
}

func seriesClass(series int) string { return "series-" + strconv.Itoa(series) }
