"""One module for each toolkit. parity.sources says what it defines."""
