package cli

// EventRules are those that doctor checks.
var EventRules = eventRules
