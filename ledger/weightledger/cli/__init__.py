"""The `weightledger` command."""
