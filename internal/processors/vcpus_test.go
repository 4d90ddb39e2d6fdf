package processors

import (
	"testing"

	"cmpd/internal/format/jsonval"
)

func TestASizesNameGivesItsVirtualCPUsOrNothing(t *testing.T) {
	for size, want := range map[string]string{
		"t2.micro": "1", "t3.micro": "2", "t3.medium": "2", "m7g.medium": "1", "m5.large": "2", "c6i.xlarge": "4", "r5.24xlarge": "96",
		"m7i.metal-24xl": "96", "m5.metal": "", "Standard_D4s_v5": "4", "Standard_E8-2s_v5": "2", "Standard_B1ls": "1", "Standard_DS3_v2": "",
		"n2-standard-8": "8", "custom-6-20480": "6", "e2-medium": "2", "a2-highgpu-1g": "", "bx2-4x16": "4", "": "",
	} {
		if got := jsonval.Text(vcpus(size, 0)); got != want {
			t.Errorf("%q gives %q, want %q", size, got, want)
		}
	}
}
