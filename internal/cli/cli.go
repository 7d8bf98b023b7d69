// Package cli is the belay command. It reads the ledger and AWS through the
// provider's own packages, and writes only by invoking the provider.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-aws/belay/internal/cloud"
)

// Version is the command's version, and that of the provider it comes with.
const Version = "0.2.1"

// The exit codes.
const (
	exitOK          = 0
	exitProblem     = 1 // the command ran, and the answer is no
	exitUsage       = 2
	exitUnable      = 3 // credentials, permissions, the network, or no provider
	exitInterrupted = 130
)

// Env is the world outside the command.
type Env struct {
	In       io.Reader
	Out, Err io.Writer
	// Terminal is whether Out is one.
	Terminal bool
	// Dir is where relative paths start, if not in the working directory.
	Dir     string
	Getenv  func(string) string
	Connect func(context.Context, Target) (*Cloud, error)
}

// exit is an error with its own exit code. Without a message, the output has said it all.
type exit struct {
	code    int
	message string
}

func (e *exit) Error() string { return e.message }

func misuse(format string, args ...any) error { return &exit{exitUsage, fmt.Sprintf(format, args...)} }

func problem(format string, args ...any) error {
	return &exit{exitProblem, fmt.Sprintf(format, args...)}
}

// failIf ends a command whose output has shown what is wrong.
func failIf(failed bool) error {
	if failed {
		return &exit{code: exitProblem}
	}
	return nil
}

// command is one run, with the options that every subcommand takes.
type command struct {
	Env
	target        Target
	output, color choice
	// started is whether the arguments were good enough to begin work.
	started bool
}

// Run runs the command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	c := &command{Env: env, output: choice{"table", []string{"table", "json"}}, color: choice{"auto", []string{"auto", "on", "off"}}}
	_ = c.output.Set(env.Getenv("AWS_DEFAULT_OUTPUT")) // the AWS CLI has formats that this lacks
	root := c.root()
	root.SetArgs(append([]string{}, args...))
	ran, err := root.ExecuteContextC(ctx)
	stop, own := errors.AsType[*exit](err)
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil:
		return exitInterrupted
	case own:
	case !c.started:
		stop = &exit{exitUsage, fmt.Sprintf("%s. See %s --help", strings.TrimRight(strings.Join(strings.Fields(err.Error()), " "), "."), ran.CommandPath())}
	default:
		stop = &exit{exitUnable, cause(err)}
	}
	if stop.message != "" {
		fmt.Fprintln(env.Err, "belay:", plain(stop.message))
	}
	return stop.code
}

// cause words an error from AWS for an operator, with the next step.
func cause(err error) string {
	switch text := cloud.Cause(err); {
	case cloud.Is(err, "ResourceNotFoundException"):
		return "Belay is not installed in this account and Region (" + text + "): check --profile and --region"
	case cloud.Denied(err):
		return text + ": docs/operations.md lists the permissions that each command needs"
	case strings.Contains(text, "no EC2 IMDS role found"): // the last place that the SDK looks
		return "no AWS credentials were found: pass --profile, or set AWS_PROFILE"
	case strings.Contains(text, "get credentials"), cloud.Is(err, "ExpiredToken", "ExpiredTokenException", "UnrecognizedClientException", "InvalidClientTokenId"):
		return text + ": sign in again, or choose credentials with --profile"
	default:
		return text
	}
}

func (c *command) root() *cobra.Command {
	root := &cobra.Command{
		Use: "belay", Version: Version, SilenceUsage: true, SilenceErrors: true,
		Short: "Check templates, and see what Belay is doing and why",
		Long: "Check templates, and see what Belay is doing and why.\n\n" +
			"Exit codes: 0 done; 1 a problem was found; 2 bad arguments; 3 AWS could not be read; 130 interrupted.",
		PersistentPreRun: func(*cobra.Command, []string) { c.started = true },
	}
	root.SetIn(c.In)
	root.SetOut(c.Out)
	root.SetErr(c.Err)
	root.SetVersionTemplate("belay {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVar(&c.target.Profile, "profile", "", "a profile in the AWS configuration files")
	flags.StringVar(&c.target.Region, "region", "", "the provider's Region")
	flags.StringVar(&c.target.Endpoint, "endpoint-url", "", "send AWS calls here, such as to an emulator")
	flags.Var(&c.output, "output", "the output's format")
	flags.Var(&c.color, "color", "whether to use colour")
	for name, option := range map[string]choice{"output": c.output, "color": c.color} {
		_ = root.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(option.words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
	root.AddCommand(c.status(), c.why(), c.check(), c.plan(), c.inventory(), c.graph(), c.release(), c.doctor())
	return root
}

// choice is a flag that takes one of a few words.
type choice struct {
	value string
	words []string
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return strings.Join(c.words, "|") }

func (c *choice) Set(word string) error {
	if word = strings.ToLower(strings.TrimSpace(word)); !slices.Contains(c.words, word) {
		return fmt.Errorf("use %s", strings.Join(c.words, " or "))
	}
	c.value = word
	return nil
}

// takes is cobra.ExactArgs(1) with a message that says what is missing.
func takes(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
			return fmt.Errorf("give one %s", what)
		}
		return nil
	}
}

// optional also accepts no argument at all.
func optional(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return check(cmd, args)
	}
}

// online adapts a subcommand that needs AWS.
func (c *command) online(run func(ctx context.Context, s *session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := c.connect(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), s, args)
	}
}
