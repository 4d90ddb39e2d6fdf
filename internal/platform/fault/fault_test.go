package fault

import (
	"errors"
	"testing"
	"time"
)

func TestAWrappedErrorKeepsItsCode(t *testing.T) {
	err := Wrap(New(Conflict, "it is taken"), "naming the stack")
	if CodeOf(err) != Conflict || err.Error() != "naming the stack: it is taken" {
		t.Errorf("it is %q, with the code %d", err, CodeOf(err))
	}
	if err := Wrap(nil, "naming the stack"); err != nil {
		t.Errorf("no error became %v", err)
	}
	if code := CodeOf(errors.New("the disk is full")); code != Internal {
		t.Errorf("an ordinary error has the code %d", code)
	}
}

func TestOneErrorNamesEveryBadField(t *testing.T) {
	var problems Problems
	if err := problems.Err("not valid"); err != nil {
		t.Fatalf("no problem gave %v", err)
	}
	problems.Add("size", "at most %d", 3)
	problems.Add("", "it is empty")
	if err := problems.Err("not valid"); CodeOf(err) != Invalid ||
		err.Error() != "not valid: size: at most 3; it is empty" {
		t.Errorf("it is %v", err)
	}
}

func TestAWaitIsRoundedUp(t *testing.T) {
	if err := Wait(1100*time.Millisecond, "too many"); err.Error() != "too many; try again in 2s" {
		t.Errorf("it is %v", err)
	}
}

func TestSuggestGivesTheNearestNameOrTheChoices(t *testing.T) {
	for name, want := range map[string]string{
		"Networx": `; did you mean "network"?`, "zzz": "; choose from bucket, network",
	} {
		if got := Suggest(name, []string{"network", "bucket"}); got != want {
			t.Errorf("%s gave %q, want %q", name, got, want)
		}
	}
}
