package cli

import "github.com/spf13/cobra"

type commandMaker func(Console) *cobra.Command

// tasks are the headings of cmpd --help, each with its commands in the order in which people come to need them.
var tasks = []struct {
	title    string
	commands []commandMaker
}{
	{"Get started", []commandMaker{serveCommand, loginCommand, publishCommand, orderCommand}},
	{"Look things up", []commandMaker{
		searchCommand, getCommand, logsCommand, diffCommand, impactCommand, costsCommand, usageCommand,
		scanCommand, auditCommand,
	}},
	{"Change a stack", []commandMaker{
		planCommand, updateCommand, promoteCommand, rolloutCommand, pullRequestCommand, runCommand, skipCommand,
		driftCommand, extendCommand, amendCommand, destroyCommand,
	}},
	{"Decide on an order", []commandMaker{approveCommand, rejectCommand, cancelCommand, retryCommand, dismissCommand}},
	{"Move stacks in and out", []commandMaker{
		migrateCommand, importCommand, adoptCommand, exportCommand, abandonCommand,
	}},
	{"Repair a stack's state", []commandMaker{
		moveCommand, forgetCommand, settleCommand, restoreStateCommand, proceedCommand,
	}},
	{"Build the catalog", []commandMaker{
		applyCommand, deleteCommand, discoverCommand, credentialCommand, accountCommand,
		policyCommand, scriptCommand, notifierCommand, pricesCommand,
	}},
	{"Manage users", []commandMaker{tokenCommand, passwordCommand, handOverCommand, recoverCommand}},
	{"Look after the server", []commandMaker{
		workerCommand, agentCommand, agentTokenCommand, doctorCommand, syncCommand,
		backupCommand, restoreCommand, holdCommand, resumeCommand, keyCommand, signingKeyCommand,
	}},
}

func init() { cobra.EnableCommandSorting = false }

func addCommands(console Console, root *cobra.Command) {
	for _, task := range tasks {
		root.AddGroup(&cobra.Group{ID: task.title, Title: task.title + ":"})
		for _, makeCommand := range task.commands {
			command := makeCommand(console)
			command.GroupID = task.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(versionCommand(console))
}
