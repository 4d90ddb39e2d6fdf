package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/api"
	"cmpd/internal/jsonval"
	"cmpd/internal/textfile"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func loginFile(console Console) string {
	if dir := userDir(console, "XDG_CONFIG_HOME", ".config"); dir != "" {
		return filepath.Join(dir, "login.json")
	}
	return ""
}

func readLogin(console Console) (saved client, err error) {
	data, err := textfile.Read(loginFile(console))
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err = cmp.Or(err, json.Unmarshal(data, &saved)); err != nil {
		return client{}, fmt.Errorf("reading %s: %w; run cmpd login again", loginFile(console), err)
	}
	return saved, nil
}

// terminal gives the descriptor of standard input, if a person is at it.
func (c Console) terminal() (int, bool) {
	file, ok := c.In.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func (c Console) readLine() string {
	line, _ := bufio.NewReader(io.LimitReader(c.In, 1<<16)).ReadBytes('\n')
	return strings.TrimSpace(string(textfile.Clean(line)))
}

func askToken(console Console) string {
	fd, ok := console.terminal()
	if !ok {
		return console.readLine()
	}
	fmt.Fprint(console.Err, "Token: ")
	defer fmt.Fprintln(console.Err)
	token, _ := term.ReadPassword(fd)
	return strings.TrimSpace(string(token))
}

func loginCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use:   "login [URL]",
		Short: "Save a server's address and a token for later commands",
		Long:  "Check a token, and save it with the server's address. The token is read from CMPD_TOKEN, from standard input, or at a prompt.",
		Example: `  cmpd login < ~/.local/share/cmpd/admin.token
  cmpd login https://cmpd.example.com`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c := client{URL: normalURL(cmp.Or(append(args, console.env("CMPD_URL"), defaultURL)...)), Token: strings.TrimSpace(console.env("CMPD_TOKEN"))}
			if c.Token == "" {
				c.Token = askToken(console)
			}
			path := loginFile(console)
			if c.Token == "" || path == "" {
				return errors.New("login needs a token, and HOME to be set")
			}
			var me api.Identity
			if err := c.get(cmd.Context(), "/me", &me); err != nil {
				return err
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
			if err := os.WriteFile(path, []byte(jsonval.Text(c)+"\n"), 0o600); err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "Logged in to %s as %s. Saved in %s.\n", c.URL, printable(me.Name), path)
			return nil
		},
	}
}
