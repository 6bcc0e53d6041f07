"""May this request go now, and to this host? These modules only decide: they read no clock and do no I/O."""
