package machine

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	"cmpd/internal/driver/terraform/attach"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/platform/awsapi"
)

var (
	namesKey      = regexp.MustCompile(`AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)`)
	namesProfiles = regexp.MustCompile(`(?m)^\s*"?shared_credentials_files?"?\s*[=:]`)
	// neverRun matches documents, and the settings of a forge's jobs.
	neverRun = regexp.MustCompile(`\.md$|(^|/)\.git[^/]*(/|$)`)
)

// chooseKeys is for a run that has both AWS keys and a file that renews them. AWS's libraries take the keys
// if they are there, so those are left out, unless a program of the template's may need them by their names, or its
// provider would not look at that file.
func (t *task) chooseKeys() error {
	if t.spec.Env[awsapi.ProfilesVariable] == "" || t.spec.SecretFiles[awsapi.KeysFile] == "" {
		return nil
	}
	var naming, withOwnProfiles string
	startsPrograms := false
	source := t.run.Folder.Source()
	err := fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || neverRun.MatchString(name) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(source, name))
		startsPrograms = startsPrograms || tfconfig.IsModuleFile(entry.Name()) && attach.StartsPrograms(data)
		if naming == "" && namesKey.Match(data) {
			naming = name
		}
		if tfconfig.IsModuleFile(entry.Name()) && namesProfiles.Match(data) {
			withOwnProfiles = name
		}
		return err
	})
	if withOwnProfiles != "" {
		t.run.Log(fmt.Sprintf("Warning: the AWS keys are not renewed in this run, "+
			"since %s names a shared credentials file of its own.", withOwnProfiles))
		return err
	}
	if startsPrograms && naming != "" {
		t.run.Log(fmt.Sprintf("Warning: the AWS keys are not renewed in this run, "+
			"since the template starts programs, and %s names the keys' variables.", naming))
		return err
	}
	t.spec.Env = maps.Clone(t.spec.Env)
	maps.DeleteFunc(t.spec.Env, func(name, _ string) bool { return namesKey.FindString(name) == name })
	return err
}
