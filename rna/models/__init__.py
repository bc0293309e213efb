"""The one way to call a model: record, count, price, parse."""
