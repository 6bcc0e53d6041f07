"""May this request go now? The gate, the pacer, the ledger and the retry policy. No I/O."""
