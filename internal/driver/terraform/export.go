package terraform

import (
	"context"
	"fmt"
	"path/filepath"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/format/jsonval"
)

// Export writes a folder in which the plain engine plans no change.
func (Driver) Export(ctx context.Context, stack driver.ExportedStack, dir string) error {
	var recipe engine.Recipe
	if err := jsonval.Unmarshal(stack.Recipe, &recipe); err != nil {
		return fmt.Errorf("reading the stack's recipe: %w", err)
	}
	if err := extract(ctx, stack.Template, dir); err != nil {
		return fmt.Errorf("unpacking the template: %w", err)
	}
	root, name := filepath.Join(dir, stack.Template.Path), stack.Deployment.Engine
	modules := moduleStore{stack.Template.Source, name}
	if _, err := modules.Restore(ctx, filepath.Join(root, ".terraform", "modules")); err != nil {
		return fmt.Errorf("unpacking the template's modules: %w", err)
	}
	return recipe.Write(root, name, stack.Deployment.LockFile, stack.State, stack.Values)
}
