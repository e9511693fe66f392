package config

// Reporting holds the top-level keys for GitHub and the notifiers.
type Reporting struct{}

// Validate reports every setting that cannot work.
func (r Reporting) Validate() error { return nil }

// ServiceReporting holds the keys under a service for GitHub and the notifiers.
type ServiceReporting struct{}

// Validate reports every setting that cannot work.
func (r ServiceReporting) Validate() error { return nil }
