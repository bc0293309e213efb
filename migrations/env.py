"""Runs on the connection that rna opened, inside the transaction that holds its migration lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="rna_version",
    transactional_ddl=True,
)
context.run_migrations()
