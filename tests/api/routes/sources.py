SOURCE = "/api/v1/sources/<source>"
ROUTED = "/api/v1/cdc/debezium"

WEAKEST = {
    (None, ""): f"""
        GET /api/v1/sources, PUT {SOURCE}, GET {SOURCE}, DELETE {SOURCE},
        POST {SOURCE}/sync, POST {SOURCE}/verify, POST {SOURCE}/resync,
        GET {SOURCE}/unrouted, POST {SOURCE}/unrouted/replay,
        POST {ROUTED}, GET {ROUTED}/unrouted, DELETE {ROUTED}/unrouted, POST {ROUTED}/unrouted/replay""",
}
BODIES = {}
