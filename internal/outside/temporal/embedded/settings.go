package embedded

import (
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/primitives"

	"sluice/internal/outside/temporal"
)

const (
	clusterName = "active"
	retention   = 30 * 24 * time.Hour
)

func staticConfig(path string, addresses addresses) *config.Config {
	const store = "sqlite"
	cfg := &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: loopback.String()}},
		Persistence: config.Persistence{
			DefaultStore: store, VisibilityStore: store, NumHistoryShards: 1,
			DataStores: map[string]config.DataStore{store: {SQL: sqlConfig(path, map[string]string{
				"mode": "rw", "journal_mode": "wal", "synchronous": "full", "busy_timeout": "10000",
			})}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{clusterName: {
				Enabled: true, InitialFailoverVersion: 1, RPCAddress: addresses[primitives.FrontendService].String(),
			}},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            map[string]config.Service{},
	}
	for service, address := range addresses {
		cfg.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: address.Port, BindOnIP: address.IP.String()}}
	}
	return cfg
}

func dynamicConfig() dynamicconfig.StaticClient {
	return dynamicconfig.StaticClient{
		dynamicconfig.EnableServerVersionCheck.Key():   false,
		dynamicconfig.DefaultWorkflowTaskTimeout.Key(): temporal.TaskTimeout,

		// With one worker, more partitions only leave tasks waiting where nobody polls.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
		// The defaults suit one shard among hundreds. Here they would add 50 ms to every activity.
		dynamicconfig.TransferProcessorMaxPollRPS.Key(): 1000,
		dynamicconfig.TimerProcessorMaxPollRPS.Key():    200,
		// No timer fires sooner than this. The default of a second allows for clocks that differ between hosts.
		dynamicconfig.TimerProcessorMaxTimeShift.Key(): 100 * time.Millisecond,
		// Lists in the UI, and the count query at start-up, share a default of 10 a second.
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 200,
	}
}
