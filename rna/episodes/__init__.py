"""The record: journal, store, budget ledger, integrity and spans."""
