package orders_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAPreviewChangesNothingAndItsPlanIsAppliedOnce(t *testing.T) {
	Start(t).PreviewThenApply("thing.note")
}
