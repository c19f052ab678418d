"""Remember the position of a routed delete that ends its request"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("capture_routes", sa.Column("deleted_at", sa.BigInteger()))
    op.create_index("ix_capture_routes_router_id_deleted_at", "capture_routes", ["router_id", "deleted_at"])
