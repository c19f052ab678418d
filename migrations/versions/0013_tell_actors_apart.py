"""Record whether an actor is a tenant's own, or spans tenants"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for table in ("audit", "jobs"):
        op.add_column(table, sa.Column("actor_spans_tenants", sa.Boolean()))
