package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/platform/auth"
	"cmpd/internal/users"
)

func passwordCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use:   "password [USER]",
		Short: "Change your password, or as an admin set anyone's",
		Long: "Ask for the present password and a new one. An admin is asked for the new one only. " +
			"Without a terminal, each is a line of standard input.",
		Example: `  cmpd password
  cmpd password dana`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(console)
			if err != nil {
				return err
			}
			var me api.Identity
			if err := c.get(cmd.Context(), "/me", &me); err != nil {
				return err
			}
			name := append(args, me.Name)[0]
			change, err := askForPasswords(console, name == me.Name && !slices.Contains(me.Roles, auth.Admin))
			if err != nil {
				return err
			}
			if err := c.call(cmd.Context(), http.MethodPut, route("users", name, "password"), change, nil); err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "The password of %s is set.\n", cell(name))
			return nil
		},
	}
}

func askForPasswords(console Console, presentToo bool) (change users.PasswordChange, err error) {
	ask := console.asker()
	if presentToo {
		if change.OldPassword, err = ask.secret("Present password"); err != nil {
			return change, err
		}
	}
	change.Password, err = ask.secret("New password")
	if _, typed := console.terminal(); err != nil || !typed {
		return change, err
	}
	again, err := ask.secret("New password again")
	if err == nil && again != change.Password {
		err = errors.New("the two passwords differ")
	}
	return change, err
}
