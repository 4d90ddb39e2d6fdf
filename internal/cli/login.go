package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/durable"
	"cmpd/internal/users"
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
	if err != nil {
		return client{}, fmt.Errorf("reading %s: %w; run cmpd login again", loginFile(console), err)
	}
	if err := json.Unmarshal(data, &saved); err != nil {
		return client{}, fmt.Errorf("reading %s: %w; run cmpd login again", loginFile(console), err)
	}
	return saved, nil
}

// logIn gets the token that login saves: the one that it is given, or with a user a new one for their password.
func (c client) logIn(ctx context.Context, console Console, login api.Login) (token string, err error) {
	ask := console.asker()
	if login.User == "" {
		if login.ExpiresIn != "" {
			return "", errors.New("--expires-in is for a new token, and so needs --user")
		}
		if token = console.env("CMPD_TOKEN"); token == "" {
			if token, err = ask.secret("Token"); err != nil {
				return "", err
			}
		}
		if token = strings.TrimSpace(token); token == "" {
			return "", errors.New("login needs a token, or --user and a password")
		}
		return token, nil
	}
	host, _ := os.Hostname()
	login.Name = "cmpd login on " + host
	if login.Password, err = ask.secret("Password"); err != nil {
		return "", err
	}
	var made users.NewToken
	err = c.call(ctx, http.MethodPost, api.LoginPath, login, &made)
	return made.Secret, err
}

func loginCommand(console Console) *cobra.Command {
	var login api.Login
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Save a server's address and a token for later commands",
		Long: `Check a token, and save it with the server's address. The token is read from CMPD_TOKEN, from
standard input, or at a prompt. With --user, a password is read instead, and the server makes a new
token.`,
		Example: `  cmpd login < ~/.local/share/cmpd/admin.token
  cmpd login https://cmpd.example.com --user dana`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			path := loginFile(console)
			if path == "" {
				return errors.New("login needs HOME to be set")
			}
			saved, _ := readLogin(console) // one that can't be read is about to be replaced
			// A password may go to the server of the last login. A token from elsewhere must name its own.
			if login.User == "" {
				saved.URL = ""
			}
			c := client{URL: normalURL(cmp.Or(append(args, console.env("CMPD_URL"), saved.URL, defaultURL)...))}
			if c.Token, err = c.logIn(cmd.Context(), console, login); err != nil {
				return err
			}
			var me api.Identity
			if err := c.get(cmd.Context(), "/me", &me); err != nil {
				return err
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
			if err := durable.Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(c) }); err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "Logged in to %s as %s, until %s. Saved in %s.\n",
				c.URL, printable(me.Name), me.ExpiresAt.Local().Format(time.DateTime), path)
			return nil
		},
	}
	cmd.Flags().StringVar(&login.User, "user", "", "sign in with this user's password")
	cmd.Flags().StringVar((*string)(&login.ExpiresIn), "expires-in", "",
		"how long the new token lasts, such as 12h; 90d if left out")
	return cmd
}
