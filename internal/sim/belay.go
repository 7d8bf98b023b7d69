package sim

// Belay is the real provider.
func Belay(Function, Env) Handler { panic("package app does not exist yet: set Options.Provider") }
