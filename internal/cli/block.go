package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/internal/release"
	"sluice/internal/server/api"
)

// blockRows keeps the table readable, since blocks pile up for years. Scripts, which read JSON, get all.
const blockRows = 200

func (a *app) blockedCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "blocked [SERVICE]",
		Short:             "List the versions that may not be released, newest first",
		Example:           "  sluice blocked checkout",
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeService,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			limit := blockRows + 1
			if all || a.json {
				limit = 0
			}
			blocks, err := c.Blocks(ctx, optional(args, 0), limit)
			if err != nil {
				return err
			}
			if limit > 0 && len(blocks) > blockRows {
				blocks = blocks[:blockRows]
				defer say(a.errOut, "These are only the newest %d. Add --all for the rest.", blockRows)
			}
			return a.print(blocks, func() { a.blockTable(blocks) })
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list more than the newest %d, as --json does", blockRows))
	return cmd
}

func (a *app) blockTable(blocks []release.Block) {
	if len(blocks) == 0 {
		a.say("No version is blocked.")
		return
	}
	var rows [][]string
	for _, b := range blocks {
		rows = append(rows, []string{b.Service, b.Version.Name, moment(b.At), b.Actor, b.Reason})
	}
	a.table([]string{"SERVICE", "VERSION", "SINCE", "BY", "REASON"}, rows)
}

func (a *app) blockCommand() *cobra.Command {
	var change api.BlockChange
	return a.withBlockFlags(&change, &cobra.Command{
		Use:   "block SERVICE VERSION",
		Short: "Keep a version from being released",
		Long: `Keep a version from being released. If Sluice has seen the version, the block covers its
content under any tag. It does not stop a canary that is already running: use abort.`,
		Example: `  sluice block checkout 1.4.0 --reason "corrupts carts"`,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			change.Version = args[1]
			block, err := c.Block(ctx, args[0], change)
			if err != nil {
				return err
			}
			return a.print(block, func() { a.say("Blocked %s %s.", block.Service, block.Version.Name) })
		}),
	})
}

func (a *app) unblockCommand() *cobra.Command {
	var change api.BlockChange
	cmd := a.withBlockFlags(&change, &cobra.Command{
		Use:     "unblock SERVICE VERSION",
		Short:   "Let a blocked version be released again",
		Example: `  sluice unblock checkout 1.4.0 --false-alarm --reason "the database was failing over"`,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			change.Version = args[1]
			recorded, err := c.Unblock(ctx, args[0], change)
			if err != nil {
				return err
			}
			return a.print(recorded, func() { a.say("Unblocked %s %s.", args[0], recorded.Version) })
		}),
	})
	cmd.Flags().BoolVar(&change.FalseAlarm, "false-alarm", false, "record that the gate was wrong, for sluice review")
	return cmd
}

func (a *app) withBlockFlags(change *api.BlockChange, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(2, 2), a.completeService
	addRecordFlags(cmd, &change.Reason, &change.Actor)
	return cmd
}
