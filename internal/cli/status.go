package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// viewFlags are the options of the commands that list links.
type viewFlags struct{ all, stored, live bool }

func (f *viewFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.all, "all", false, "list every link, however many there are")
	cmd.Flags().BoolVar(&f.stored, "stored", false, "show states as the provider last saw them, and do not read them again")
}

// registerLive is for the commands that read every parent.
func (f *viewFlags) registerLive(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.live, "live", false, fmt.Sprintf("read every parent from AWS, not only the first %d", freshParents))
}

func (f viewFlags) survey(s *session) *survey {
	return &survey{session: s, stored: f.stored && !f.live, live: f.live}
}

// most returns how many lines a list may have.
func (f viewFlags) most(usually int) int {
	if f.all {
		return math.MaxInt
	}
	return usually
}

func (c *command) status() *cobra.Command {
	var flags viewFlags
	var watch, untilIdle bool
	var interval time.Duration
	cmd := &cobra.Command{
		Use: "status", Short: "Show parents, links, owners, health, drift and waiting requests",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.online(func(ctx context.Context, s *session, _ []string) error {
			flags.all = flags.all || c.json()
			if interval < time.Second {
				return misuse("--interval is %s: give 1s or more", interval)
			}
			if watch || untilIdle {
				return c.watch(ctx, s, flags, interval, untilIdle)
			}
			r, err := s.status(ctx, flags)
			if err != nil {
				return err
			}
			return c.show(r)
		}),
	}
	flags.registerLive(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the status up to date until interrupted")
	cmd.Flags().BoolVar(&untilIdle, "until-idle", false, "watch until no request is waiting")
	cmd.Flags().DurationVar(&interval, "interval", 2*time.Second, "the least time between two looks")
	return cmd
}

type statusReport struct {
	Region   string
	At       time.Time
	Parents  []parentView  `json:",omitempty"`
	Requests []requestView `json:",omitempty"`

	flags viewFlags
	// unlisted counts the waiting requests that were not read, and spared the parents that were not read afresh.
	unlisted, spared int
}

func (s *session) status(ctx context.Context, flags viewFlags) (r statusReport, err error) {
	r = statusReport{Region: s.Region, At: time.Now(), flags: flags}
	look := flags.survey(s)
	open, err := s.ledger.Shelf(ctx, ledger.ShelfOpen)
	if err != nil {
		return r, err
	}
	// In a burst of launches, stacks come first and the rest are only counted.
	slices.Reverse(open)
	listed := min(len(open), flags.most(screenful))
	r.unlisted = len(open) - listed
	owners, err := s.owners(ctx, open[:listed])
	if err == nil {
		r.Parents, err = look.everything(ctx, slices.Concat(each(owners, func(o *ledger.Owner) []link.Parent { return o.Pending })...)...)
		if !look.stored {
			r.spared = len(look.spared)
		}
	}
	if err == nil {
		r.Requests, err = look.requests(ctx, owners)
	}
	return r, err
}

func (r statusReport) print(p *printer) {
	var all []linkView
	for _, parent := range r.Parents {
		all = append(all, parent.Links...)
	}
	p.styled(bold, "%s at %s: %s", r.Region, stamp(r.At), sentence(
		count(len(all), "link")+" on "+count(len(r.Parents), "parent"), tally(all, linkView.condition), count(len(r.Requests)+r.unlisted, "request")+" waiting"))
	if r.spared > 0 {
		p.styled(yellow, "To spare AWS's rate limits, health on %s is as the provider last saw it; --live reads them all.", count(r.spared, "parent"))
	}
	if len(r.Requests) > 0 {
		p.heading("Waiting")
	}
	for _, request := range r.Requests {
		request.print(p, r.At, r.flags.most(3))
	}
	if r.unlisted > 0 {
		p.line("  and %d more; --all lists them", r.unlisted)
	}
	for _, parent := range r.Parents {
		parent.print(p, r.flags.all)
	}
}

// watch redraws a terminal at each look. Elsewhere it prints the status each time it changes.
func (c *command) watch(ctx context.Context, s *session, flags viewFlags, interval time.Duration, untilIdle bool) error {
	var last *statusReport
	for {
		r, err := s.status(ctx, flags)
		switch {
		case err != nil && (last == nil || ctx.Err() != nil || cloud.Refused(err)):
			return err
		case err != nil:
			_, err = io.WriteString(c.Err, "belay: trying again after "+plain(cause(err))+"\n")
		default:
			if err := c.refresh(r, last); err != nil || untilIdle && len(r.Requests)+r.unlisted == 0 {
				return err
			}
			last = &r
		}
		// The provider shares the account's rate limits, so a watcher reads two parents a second at most.
		pause := interval
		if !flags.stored {
			pause = max(pause, time.Duration(len(last.Parents)-last.spared)*time.Second/2)
		}
		if err = cmp.Or(err, cloud.Sleep(ctx, pause)); err != nil {
			return err
		}
	}
}

func (c *command) refresh(r statusReport, last *statusReport) error {
	text, err := c.render(r)
	switch {
	case c.ansi() && !c.json():
		text = "\x1b[H\x1b[2J" + text
	case last == nil:
	case reflect.DeepEqual(r.Parents, last.Parents) && reflect.DeepEqual(r.Requests, last.Requests) && r.unlisted == last.unlisted:
		return nil
	case !c.json():
		text = "\n" + text
	}
	if err == nil {
		_, err = io.WriteString(c.Out, text)
	}
	return err
}
