package drivertest

import (
	"context"
	"crypto/rand"
	"fmt"

	"cmpd/internal/driver"
)

const fakeFile = FakeEngine + ".yaml"

// MakeByHand makes a thing that no stack has. To the Cloud's other methods, its stack is empty and its address its id.
func (c *Cloud) MakeByHand(id string, input any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.things[id] = cloudThing{address: id, input: input}
}

// Outline refuses every type but that of things.
func (Fake) Outline(adoption driver.Adoption) (driver.Files, error) {
	for _, stray := range adoption.Resources {
		if stray.Type != fakeType {
			return nil, fmt.Errorf("the fake engine can't import a %s", stray.Type)
		}
	}
	return driver.Files{fakeFile: "---\n"}, nil
}

// Adopt names each thing by its id. It reads them, and then plans, so that a test can change one in between.
func (f Fake) Adopt(
	ctx context.Context, request driver.Request, adoption driver.Adoption, observer driver.Observer,
) (_ *driver.Adopted, err error) {
	state := fakeState{Serial: 1, Lineage: rand.Text()}
	for _, stray := range adoption.Resources {
		state.put(fakeThing{fakeResource: fakeResource{Name: stray.ID}, ID: stray.ID})
	}
	state, _ = f.Cloud.refresh(state)
	adopted, text := &driver.Adopted{State: []byte(asJSON(state))}, "---\nresources:\n"
	for _, stray := range adoption.Resources {
		thing, exists := state.find(fakeResource{Name: stray.ID}.address())
		if !exists {
			return nil, fmt.Errorf("%s does not exist", stray)
		}
		adopted.Addresses = append(adopted.Addresses, thing.address())
		text += "  - " + asJSON(thing.fakeResource) + "\n"
	}
	adopted.Files, request.State = driver.Files{fakeFile: text}, adopted.State
	if request.Template, err = adopted.Files.Template(f, FakeEngine); err != nil {
		return nil, err
	}
	job, err := f.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	adopted.Plan, err = job.Plan(ctx, observer)
	return adopted, err
}
