# Generated from the routes by `make openapi`.
components:
  parameters:
    IdempotencyKey:
      in: header
      name: Idempotency-Key
      schema:
        maxLength: 255
        type: string
  responses:
    BAD_REQUEST:
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/ErrorResponse'
      description: Bad Request
    DEFAULT_ERROR:
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/ErrorResponse'
      description: Default error response
  schemas:
    Ack:
      additionalProperties: false
      properties:
        correlationId: {}
        details:
          $ref: '#/components/schemas/AckDetails'
        sequenceNumber:
          type: integer
        status:
          enum:
          - ok
          - buffered
          - duplicate
          type: string
        timestamp:
          type: integer
        type:
          enum:
          - ack
          type: string
      type: object
    AckDetails:
      additionalProperties: false
      properties:
        bufferUtilization:
          description: From 0 to 1.
          type: number
        eventsProcessed:
          description: Those that had not been accepted before.
          type: integer
      type: object
    Advice:
      additionalProperties: false
      properties:
        action:
          enum:
          - compact
          - vacuum
          - checkpoint
          - repair
          type: string
        automatic:
          description: Whether the table's policy will do it without being asked.
          type: boolean
        reason:
          type: string
      type: object
    Attempt:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        attempt:
          description: For this event, from 1.
          type: integer
        delivered:
          readOnly: true
          type: boolean
        duration_ms:
          type: integer
        error:
          type:
          - string
          - 'null'
        event_id:
          type: string
        status:
          description: The endpoint's, if it answered.
          type:
          - integer
          - 'null'
        type:
          type: string
      type: object
    AttemptPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Attempt'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    AuditRecord:
      additionalProperties: false
      properties:
        action:
          description: Such as `table.commit`. For a refusal, the method and route.
          type: string
        actor:
          type: string
        actor_spans_tenants:
          description: False for a tenant's own principal. Null for the server's own work.
          type:
          - boolean
          - 'null'
        at:
          format: date-time
          type: string
        count:
          description: One actor's like refusals or reads of a target in one hour share a record.
          type: integer
        details:
          additionalProperties: {}
          type: object
        id:
          type: string
        refused:
          type: boolean
        request_id:
          type:
          - string
          - 'null'
        target:
          type: string
      type: object
    AuditRecordPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/AuditRecord'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    BacklogMove:
      additionalProperties: false
      properties:
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        table:
          type: string
      required:
      - namespace
      - table
      type: object
    BacklogMoveResult:
      additionalProperties: false
      properties:
        moved:
          type: integer
      type: object
    Behind:
      additionalProperties: false
      properties:
        reason:
          type: string
        table:
          type: string
        tenant:
          description: Null for all of the table's mirrors.
          type:
          - string
          - 'null'
      type: object
    Breakage:
      additionalProperties: false
      properties:
        column:
          type: string
        reason:
          type: string
      type: object
    BrowserToken:
      additionalProperties: false
      properties:
        expires_at:
          format: date-time
          type: string
        token:
          type: string
      type: object
    BrowserTokenRequest:
      additionalProperties: false
      properties:
        expires_in:
          default: 900
          description: Seconds.
          maximum: 86400
          minimum: 1
          type: integer
        tables:
          items:
            $ref: '#/components/schemas/TokenTable'
          maxItems: 100
          minItems: 1
          type: array
      required:
      - tables
      type: object
    Buffer:
      additionalProperties: false
      properties:
        batchCount:
          type: integer
        eventCount:
          type: integer
        oldestBatchTime:
          type:
          - integer
          - 'null'
        totalSizeBytes:
          type: integer
        utilization:
          description: From 0 to 1.
          type: number
      type: object
    Caller:
      additionalProperties: false
      properties:
        client_id:
          description: Null unless the token is a client's own secret.
          type:
          - string
          - 'null'
        grants:
          items:
            $ref: '#/components/schemas/HeldGrant'
          type: array
        name:
          type: string
        role:
          description: 'In a tenant: none, reader, writer, admin. Across tenants: operator, provisioner, analyst,
            metrics.'
          type: string
        tenant:
          type:
          - string
          - 'null'
      required:
      - name
      - role
      type: object
    CaptureStatus:
      additionalProperties: false
      properties:
        buffer:
          $ref: '#/components/schemas/Buffer'
        connectedSources:
          type: integer
        deadLetters:
          type: integer
        dedupStats:
          $ref: '#/components/schemas/DedupStats'
          description: Counts of events.
        lagSeconds:
          description: The wait of the oldest buffered event, or 0.
          type: number
        lastFlushTime:
          type:
          - integer
          - 'null'
        sourceStates:
          description: The first 1,000.
          items:
            $ref: '#/components/schemas/SourceState'
          type: array
        state:
          enum:
          - idle
          - receiving
          - flushing
          - error
          type: string
        tables:
          description: Those that have a backlog.
          items:
            $ref: '#/components/schemas/TableBacklog'
          type: array
      type: object
    ChangePage:
      additionalProperties: false
      properties:
        cursor:
          description: Where to go on from, now or later.
          type: string
        items:
          description: Each is `{_id, _seq, _op, _before, _after, _ts, _source}`, or in Delta's shape a row with
            `_change_type`, `_commit_version` and `_commit_timestamp`.
          items:
            additionalProperties: {}
            type: object
          type: array
        next_page_token:
          description: Null when there is nothing more for now.
          type:
          - string
          - 'null'
      required:
      - cursor
      - items
      type: object
    Checkpoint:
      additionalProperties: false
      properties:
        dry_run:
          description: Change nothing, and answer at once with `snapshots_expired` and `oldest_snapshot_id`.
          type: boolean
        keep_from_snapshot_id:
          description: This snapshot and all later ones stay in any case. Give a dry run's `oldest_snapshot_id`.
          type: string
        keep_versions:
          description: How many earlier metadata files, or entries of a Delta log, stay.
          maximum: 1000000
          minimum: 1
          type: integer
      type: object
    CheckpointPolicy:
      additionalProperties: false
      properties:
        enabled:
          type: boolean
        keep_versions:
          description: How many earlier metadata files, or entries of a Delta log, stay.
          maximum: 1000000
          minimum: 1
          type:
          - integer
          - 'null'
      type: object
    CheckpointResult:
      additionalProperties: false
      properties:
        dry_run:
          type: boolean
        manifests_after:
          type:
          - integer
          - 'null'
        manifests_before:
          type:
          - integer
          - 'null'
        metadata_files_deleted:
          type: integer
        oldest_snapshot_id:
          description: The oldest that stays.
          type:
          - string
          - 'null'
        retries:
          type: integer
        snapshot_id:
          type:
          - string
          - 'null'
        snapshots_expired:
          description: The versions of a Delta table that can no longer be read.
          type: integer
      type: object
    Choice:
      additionalProperties: false
      properties:
        example:
          description: What the text in doubt is then read as.
          type: string
        option:
          type: string
        value: {}
      required:
      - example
      - option
      - value
      type: object
    ChosenTable:
      additionalProperties: false
      properties:
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        table:
          description: A table's name, or a view's.
          type: string
      required:
      - namespace
      - table
      type: object
    Clone:
      additionalProperties: false
      properties:
        as_of:
          description: By default, now.
          format: date-time
          type: string
        tables:
          description: By default, all tables and views.
          items:
            $ref: '#/components/schemas/ChosenTable'
          maxItems: 10000
          minItems: 1
          type: array
        to:
          description: The new tenant's name.
          type: string
      required:
      - to
      type: object
    CloneResult:
      additionalProperties: false
      properties:
        as_of:
          format: date-time
          type: string
        tables:
          type: integer
        tenant:
          type: string
        views:
          type: integer
      type: object
    Column:
      additionalProperties: false
      properties:
        doc:
          type:
          - string
          - 'null'
        name:
          type: string
        nullable:
          description: True unless the column is in the primary key.
          type: boolean
        type:
          description: Such as `int64`, `decimal(10,2)` or `list<string>`.
          type: string
      required:
      - name
      - type
      type: object
    Compaction:
      additionalProperties: false
      properties:
        columns:
          description: What to cluster by. For `sort`, as in a table's `sort_by`.
          items:
            type: string
          maxItems: 10000
          type: array
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type:
          - object
          - 'null'
        min_files:
          default: 4
          description: The fewest small files in a partition that are worth rewriting. The policy may lower the
            default.
          maximum: 1000000
          minimum: 2
          type: integer
        order:
          description: The order in which partitions are rewritten.
          enum:
          - largest-first
          - smallest-first
          type: string
        strategy:
          default: bin-packing
          description: The table's policy may set another default, with its columns.
          enum:
          - bin-packing
          - sort
          - z-order
          - hilbert
          type: string
        target_file_size_bytes:
          description: By default the policy's, which is 128 MiB.
          maximum: 17179869184
          minimum: 16384
          type: integer
        verify:
          description: Commit only if the row count and a checksum are the same afterwards.
          type: boolean
      type: object
    CompactionPolicy:
      additionalProperties: false
      properties:
        enabled:
          type: boolean
        min_files:
          description: The fewest small files in a partition that are worth rewriting.
          maximum: 1000000
          minimum: 2
          type: integer
        target_file_size_bytes:
          maximum: 17179869184
          minimum: 16384
          type: integer
      type: object
    CompactionResult:
      additionalProperties: false
      properties:
        bytes_after:
          type: integer
        bytes_before:
          type: integer
        delete_files_removed:
          type: integer
        duration_ms:
          type: integer
        files_after:
          type: integer
        files_before:
          description: Data files in the whole table.
          type: integer
        files_rewritten:
          type: integer
        files_written:
          type: integer
        retries:
          type: integer
        rows:
          description: In the whole table. Null when only a scan could tell.
          type:
          - integer
          - 'null'
        rows_rewritten:
          type: integer
        skip_rate:
          additionalProperties:
            $ref: '#/components/schemas/SkipRate'
          description: By clustering column, the share of files that a narrow range is estimated to skip.
          type: object
        snapshot_id:
          type:
          - string
          - 'null'
        verified:
          type: boolean
      type: object
    Consumer:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        created_by:
          type: string
        cursor:
          type:
          - string
          - 'null'
        name:
          type: string
        snapshot_id:
          description: The snapshot that the cursor is in, or after.
          type:
          - string
          - 'null'
        state:
          enum:
          - current
          - behind
          - expired
          - rolled_back
          type: string
        updated_at:
          format: date-time
          type: string
      type: object
    ConsumerPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Consumer'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    ConsumerRequest:
      additionalProperties: false
      properties:
        cursor:
          description: Null starts with the current rows.
          type:
          - string
          - 'null'
        expected_cursor:
          description: 409 unless this is the stored cursor.
          type:
          - string
          - 'null'
      required:
      - cursor
      type: object
    Credential:
      additionalProperties: false
      properties:
        client_id:
          type: string
        client_secret:
          description: Shown this once.
          type: string
        name:
          type: string
        role:
          type: string
      type: object
    DataFile:
      additionalProperties: false
      properties:
        partition:
          additionalProperties: {}
          type: object
        path:
          type: string
        row_count:
          type: integer
        size_bytes:
          type: integer
      type: object
    DatabaseSource:
      additionalProperties: false
      properties:
        create_tenants:
          description: Make a tenant that has never existed.
          type: boolean
        created_at:
          format: date-time
          type: string
        dead_letters:
          description: In all of its tenants.
          type: integer
        error:
          type:
          - string
          - 'null'
        exclude_columns:
          description: '`table.column` names that never leave the database.'
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        exclude_tables:
          description: Tables that are left out, though a pattern matches them.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        format:
          description: For the tables that are made.
          type: string
        lag_bytes:
          description: The WAL that is written and not yet read.
          type:
          - integer
          - 'null'
        lag_seconds:
          description: How long ago all that was committed had been read.
          type:
          - number
          - 'null'
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        paused:
          type: boolean
        publication:
          description: The one that was given, or Lakeward's own.
          type: string
        retained_bytes:
          description: The WAL that the slot keeps.
          type:
          - integer
          - 'null'
        shared_tables:
          description: Tables that go to the tenant `global`.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        slot:
          description: The same.
          type: string
        state:
          enum:
          - copying
          - streaming
          - paused
          - failed
          type: string
        table_patterns:
          description: The request's `tables`.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        tables:
          items:
            $ref: '#/components/schemas/SourceTable'
          type: array
        template:
          description: For the tenants that are made.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        tenant:
          description: All rows go to this tenant.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        tenant_column:
          description: Each row goes to the tenant that this column names.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        tenant_name:
          description: Such as `c-{value}`. `{hex}` is the value's bytes in hexadecimal.
          pattern: ^[^\x00-\x1f]{1,255}$
          type: string
        tenant_per_schema:
          description: Each schema goes to a tenant of its own.
          type: boolean
        type:
          type: string
        unrouted_rows:
          description: Changes that wait for their tenants.
          type: integer
        url:
          description: Without the password.
          type: string
        warnings:
          description: From the checks of a `PUT`.
          items:
            $ref: '#/components/schemas/Problem'
          type: array
        would_change:
          description: 'From a dry run: the fields that differ from what is stored.'
          items:
            type: string
          type: array
      type: object
    DatabaseSourcePage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/DatabaseSource'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    DeadLetter:
      additionalProperties: false
      properties:
        column:
          type:
          - string
          - 'null'
        event:
          readOnly: true
          type: object
        id:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        reason:
          type: string
        received_at:
          format: date-time
          type: string
        source:
          type: string
        table:
          type: string
      type: object
    DeadLetterPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/DeadLetter'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    DebeziumReceipt:
      additionalProperties: false
      properties:
        accepted:
          description: Events that were new.
          type: integer
        duplicates:
          description: Events that had been accepted before.
          type: integer
        skipped:
          description: Messages that change no row, such as tombstones and heartbeats.
          type: integer
        status:
          enum:
          - ok
          - buffered
          - duplicate
          type: string
      type: object
    DedupStats:
      additionalProperties: false
      properties:
        duplicatesFound:
          type: integer
        totalChecks:
          type: integer
      type: object
    Deduplication:
      additionalProperties: false
      properties:
        keep:
          description: By default `last`, or with `order_by` `latest`.
          enum:
          - first
          - last
          - latest
          - any
          type: string
        order_by:
          description: The column whose greatest value is the latest.
          type: string
        primary_key:
          description: By default the table's own.
          items:
            type: string
          maxItems: 100
          minItems: 1
          type: array
      type: object
    DeduplicationResult:
      additionalProperties: false
      properties:
        duplicates_removed:
          type: integer
        files_rewritten:
          type: integer
        retries:
          type: integer
        snapshot_id:
          type:
          - string
          - 'null'
      type: object
    DescribeResult:
      additionalProperties: false
      properties:
        views_checked:
          readOnly: true
          type: integer
      type: object
    Diff:
      additionalProperties: false
      properties:
        added_files:
          items:
            $ref: '#/components/schemas/DataFile'
          type: array
        from_row_count:
          description: Null when only a scan can tell.
          type:
          - integer
          - 'null'
        from_snapshot_id:
          type:
          - string
          - 'null'
        removed_files:
          items:
            $ref: '#/components/schemas/DataFile'
          type: array
        row_count_change:
          type:
          - integer
          - 'null'
        schema_changes:
          description: Each is `{change, column, from?, to?}`.
          items:
            additionalProperties: {}
            type: object
          type: array
        to_row_count:
          type:
          - integer
          - 'null'
        to_snapshot_id:
          type:
          - string
          - 'null'
      type: object
    Difference:
      additionalProperties: false
      properties:
        columns:
          description: Where the numbers of rows are equal.
          items:
            type: string
          type: array
        mirror_rows:
          type: integer
        reason:
          type: string
        source_rows:
          type: integer
        table:
          type: string
        tenant:
          description: Null for all of the table's mirrors.
          type:
          - string
          - 'null'
      type: object
    DiscardResult:
      additionalProperties: false
      properties:
        deleted:
          type: integer
      type: object
    DroppedEntry:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        dropped_at:
          format: date-time
          type: string
        format:
          type: string
        id:
          type: string
        kind:
          enum:
          - table
          - view
          type: string
        metadata_location:
          type:
          - string
          - 'null'
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        purge:
          description: Whether its files are deleted after that.
          type: boolean
        restorable_until:
          format: date-time
          readOnly: true
          type: string
        size_bytes:
          type: integer
      type: object
    DroppedEntryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/DroppedEntry'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    DroppedTenant:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        dropped_at:
          format: date-time
          type: string
        id:
          type: string
        name:
          type: string
        purge:
          description: Whether its files are deleted after that.
          type: boolean
        restorable_until:
          format: date-time
          readOnly: true
          type: string
      type: object
    DroppedTenantPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/DroppedTenant'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    EntryRestoration:
      additionalProperties: false
      properties:
        name:
          description: For when the old name has been taken.
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
      type: object
    ErasedTable:
      additionalProperties: false
      properties:
        complete:
          readOnly: true
          type: boolean
        events_erased:
          description: Buffered and unrouted events, and dead letters.
          type: integer
        files_deleted:
          description: Not in a dry run.
          type: integer
        files_waiting:
          description: Files that no snapshot names and a writer may yet commit. They go a day later.
          type: integer
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        refs:
          description: The branches and tags that held the rows.
          items:
            type: string
          type: array
        rows_erased:
          description: Of the rows that the table had now.
          type: integer
        rows_in_doubt:
          description: Rows that release 0.1 logged under an id of the person's, and that stay. Check them.
          type: integer
        snapshots_expired:
          description: Those that held the rows.
          type: integer
        snapshots_kept:
          description: Those that did not.
          type: integer
        table:
          type: string
      type: object
    Erasure:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        dry_run:
          type: boolean
        finished_at:
          format: date-time
          type:
          - string
          - 'null'
        id:
          type: string
        out_of_reach:
          description: Where the person may still be.
          items:
            $ref: '#/components/schemas/OutOfReach'
          type: array
        requested_by:
          type: string
        state:
          enum:
          - running
          - waiting
          - complete
          - failed
          type: string
        tables:
          items:
            $ref: '#/components/schemas/ErasedTable'
          type: array
      type: object
    ErasurePage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Erasure'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    ErasureRequest:
      additionalProperties: false
      properties:
        dry_run:
          description: Say how many rows and snapshots would go, and change nothing.
          type: boolean
        force:
          description: Delete the branches and tags that hold the rows.
          type: boolean
        tables:
          items:
            $ref: '#/components/schemas/TableFilter'
          maxItems: 100
          minItems: 1
          type: array
      required:
      - tables
      type: object
    Error:
      additionalProperties: false
      properties:
        choices:
          description: Options that would settle an upload's error.
          items:
            $ref: '#/components/schemas/Choice'
          type: array
        code:
          type: integer
        field:
          description: The request's field, or the upload's column, that is at fault.
          type: string
        message:
          type: string
        retryable:
          description: 'Under /api/v1: whether the same request may succeed later.'
          type: boolean
        row:
          description: The upload's row or line that is at fault.
          type: integer
        type:
          type: string
      required:
      - code
      - message
      - type
      type: object
    ErrorResponse:
      additionalProperties: false
      properties:
        error:
          $ref: '#/components/schemas/Error'
      required:
      - error
      type: object
    Event:
      additionalProperties: false
      properties:
        data:
          additionalProperties: {}
          type: object
        id:
          type: string
        subject:
          description: The name of what it happened to, or a job's id.
          type: string
        tenant:
          type:
          - string
          - 'null'
        time:
          format: date-time
          type: string
        type:
          description: An action of the audit log.
          type: string
      type: object
    EventPage:
      additionalProperties: false
      properties:
        cursor:
          description: Where to go on from, now or later.
          type: string
        has_more:
          description: Whether to ask again at once. It can be true with no items.
          type: boolean
        items:
          items:
            $ref: '#/components/schemas/Event'
          type: array
      required:
      - cursor
      - items
      type: object
    Export:
      additionalProperties: false
      properties:
        as_of:
          description: By default, now.
          format: date-time
          type: string
        format:
          description: By default `parquet`.
          enum:
          - parquet
          - ndjson
          - csv
          type: string
        location:
          description: A folder in an allowed location. Without it, the files wait to be downloaded.
          type: string
        tables:
          description: By default, all tables and views.
          items:
            $ref: '#/components/schemas/ChosenTable'
          maxItems: 10000
          minItems: 1
          type: array
      type: object
    ExportResult:
      additionalProperties: false
      properties:
        location:
          type:
          - string
          - 'null'
        manifest:
          additionalProperties: {}
          description: 'As in `manifest.json`: the definitions, and each file''s rows and checksum.'
          type: object
      type: object
    Files:
      additionalProperties: false
      properties:
        mode:
          default: append
          enum:
          - append
          - overwrite
          type: string
        paths:
          items:
            type: string
          maxItems: 10000
          minItems: 1
          type: array
      required:
      - paths
      type: object
    FleetQuery:
      additionalProperties: false
      properties:
        aggregate:
          additionalProperties:
            additionalProperties: {}
            type: object
          description: By result name, one of $count, $count_distinct, $sum, $avg, $min, $max with a column.
          maxProperties: 10000
          type: object
        as_of:
          description: A commit time, the same for every tenant.
          format: date-time
          type:
          - string
          - 'null'
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type:
          - object
          - 'null'
        group_by:
          items:
            type: string
          maxItems: 10000
          type: array
        into:
          anyOf:
          - $ref: '#/components/schemas/Target'
          - type: 'null'
          description: The table of `global` whose rows the result replaces, or its name as `namespace.table`.
        limit:
          maximum: 1000000000
          minimum: 0
          type:
          - integer
          - 'null'
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        offset:
          maximum: 1000000000
          minimum: 0
          type:
          - integer
          - 'null'
        select:
          description: Columns or dotted paths. By default, every column.
          items:
            type: string
          maxItems: 10000
          type: array
        sort:
          description: '`-` before a column sorts downwards. Nulls count as lowest.'
          items:
            type: string
          maxItems: 10000
          type: array
        table:
          type: string
        tenants:
          description: By default, all but `global`.
          items:
            type: string
          maxItems: 10000
          minItems: 1
          type:
          - array
          - 'null'
      required:
      - namespace
      - table
      type: object
    FleetResult:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/ResultColumn'
          type: array
        missing_columns:
          items:
            $ref: '#/components/schemas/MissingColumn'
          type: array
        rows:
          items:
            additionalProperties: {}
            type: object
          type: array
        skipped:
          items:
            $ref: '#/components/schemas/SkippedTenant'
          type: array
        stats:
          $ref: '#/components/schemas/FleetStats'
        truncated:
          type: boolean
      type: object
    FleetStats:
      additionalProperties: false
      properties:
        files_scanned:
          type: integer
        files_total:
          description: Of the tenants that the filter does not rule out by name.
          type: integer
        tenants_scanned:
          type: integer
        tenants_total:
          type: integer
      type: object
    FlushError:
      additionalProperties: false
      properties:
        message:
          type: string
        namespace:
          type: string
        table:
          type: string
      type: object
    FlushOverrides:
      additionalProperties: false
      properties:
        compression:
          enum:
          - zstd
          - snappy
          - gzip
          - uncompressed
          type: string
        date_format:
          description: 'As for an upload: how to read dates that are not ISO 8601.'
          maxLength: 100
          minLength: 1
          type:
          - string
          - 'null'
        decimal:
          description: The decimal mark of numbers sent as text.
          enum:
          - .
          - ','
          type: string
        flush_events:
          maximum: 10000000
          minimum: 1
          type: integer
        flush_mb:
          maximum: 128
          minimum: 1
          type: integer
        flush_seconds:
          maximum: 86400
          minimum: 1
          type: integer
        row_group_mb:
          maximum: 512
          minimum: 1
          type: integer
      type: object
    FlushResult:
      additionalProperties: false
      properties:
        batchesFlushed:
          type: integer
        bytesWritten:
          type: integer
        deadLetters:
          description: Events that became dead letters, and are not in `eventsFlushed`.
          type: integer
        durationMs:
          type: integer
        errors:
          items:
            $ref: '#/components/schemas/FlushError'
          type: array
        eventsFlushed:
          type: integer
        success:
          description: False if a table's flush failed. Its events stay in the buffer, and the job has failed.
          type: boolean
      type: object
    FlushSettings:
      additionalProperties: false
      properties:
        compression:
          enum:
          - zstd
          - snappy
          - gzip
          - uncompressed
          type: string
        date_format:
          description: 'As for an upload: how to read dates that are not ISO 8601.'
          maxLength: 100
          minLength: 1
          type:
          - string
          - 'null'
        decimal:
          description: The decimal mark of numbers sent as text.
          enum:
          - .
          - ','
          type: string
        flush_events:
          maximum: 10000000
          minimum: 1
          type: integer
        flush_mb:
          maximum: 128
          minimum: 1
          type: integer
        flush_seconds:
          maximum: 86400
          minimum: 1
          type: integer
        overrides:
          $ref: '#/components/schemas/FlushOverrides'
          description: Those that the tenant has set.
        row_group_mb:
          maximum: 512
          minimum: 1
          type: integer
      type: object
    Grant:
      additionalProperties: false
      properties:
        applies:
          description: False once a restriction no longer fits its table, so that its reader is refused.
          readOnly: true
          type: boolean
        columns:
          description: The only ones shown.
          items:
            type: string
          maxItems: 10000
          minItems: 1
          type:
          - array
          - 'null'
        dropped:
          description: There, and true, while its table is dropped. It returns if the table does.
          readOnly: true
          type: boolean
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type:
          - object
          - 'null'
        id:
          readOnly: true
          type: string
        masks:
          additionalProperties:
            enum:
            - 'null'
            - hash
            - last4
            type: string
          description: By column, or by the dotted path of a struct's field.
          maxLength: 10000
          type:
          - object
          - 'null'
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        role:
          enum:
          - reader
          - writer
          type: string
        table:
          description: A table or view. Without one, the namespace and all below it.
          type:
          - string
          - 'null'
        warning:
          description: 'When it is made: why it changes nothing.'
          readOnly: true
          type: string
      required:
      - namespace
      - role
      type: object
    GrantPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Grant'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Health:
      additionalProperties: false
      properties:
        checks:
          additionalProperties:
            type: string
          description: Each is `ok` or the reason.
          type: object
        notices:
          description: What works, but slowly. Left out when there is none.
          items:
            type: string
          type: array
        status:
          description: '`ok`, `degraded` or `down`.'
          type: string
      type: object
    HeldGrant:
      additionalProperties: false
      properties:
        id:
          readOnly: true
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        restricted:
          description: There, and true, if it has a filter, a list of columns or masks.
          readOnly: true
          type: boolean
        role:
          enum:
          - reader
          - writer
          type: string
        table:
          description: A table or view. Without one, the namespace and all below it.
          type:
          - string
          - 'null'
      required:
      - namespace
      - role
      type: object
    IcebergCommit:
      properties:
        identifier:
          anyOf:
          - $ref: '#/components/schemas/IcebergIdentifier'
          - type: 'null'
        requirements:
          items:
            additionalProperties: {}
            type: object
          type:
          - array
          - 'null'
        updates:
          items:
            additionalProperties: {}
            type: object
          type: array
      required:
      - updates
      type: object
    IcebergConfig:
      properties:
        defaults:
          additionalProperties:
            type: string
          type:
          - object
          - 'null'
        endpoints:
          items:
            type: string
          type: array
        idempotency-key-lifetime:
          type: string
        overrides:
          additionalProperties:
            type: string
          type:
          - object
          - 'null'
      type: object
    IcebergCreateTable:
      additionalProperties: true
      properties:
        name:
          type: string
        schema:
          additionalProperties: {}
          type: object
        stage-create:
          default: false
          type:
          - boolean
          - 'null'
      required:
      - name
      - schema
      type: object
    IcebergCreateView:
      additionalProperties: true
      properties:
        name:
          type: string
        schema:
          additionalProperties: {}
          type: object
      required:
      - name
      - schema
      type: object
    IcebergCredentials:
      properties:
        storage-credentials:
          items:
            additionalProperties: {}
            type: object
          type: array
      type: object
    IcebergIdentifier:
      properties:
        name:
          type: string
        namespace:
          items:
            type: string
          type: array
      required:
      - name
      - namespace
      type: object
    IcebergIdentifiers:
      properties:
        identifiers:
          items:
            $ref: '#/components/schemas/IcebergIdentifier'
          type: array
        next-page-token:
          type:
          - string
          - 'null'
      type: object
    IcebergLoadResult:
      properties:
        config:
          additionalProperties:
            type: string
          type:
          - object
          - 'null'
        metadata:
          additionalProperties: {}
          description: The metadata document, as Iceberg's specification has it.
          type: object
        metadata-location:
          type: string
        storage-credentials:
          items:
            additionalProperties: {}
            type: object
          type: array
      type: object
    IcebergNamespace:
      properties:
        namespace:
          items:
            type: string
          type: array
        properties:
          additionalProperties:
            type: string
          type:
          - object
          - 'null'
      required:
      - namespace
      type: object
    IcebergNamespaces:
      properties:
        namespaces:
          items:
            items:
              type: string
            type: array
          type: array
        next-page-token:
          type:
          - string
          - 'null'
      type: object
    IcebergPlan:
      properties:
        delete-files:
          items:
            additionalProperties: {}
            type: object
          type: array
        file-scan-tasks:
          items:
            additionalProperties: {}
            type: object
          type: array
        plan-id:
          type: string
        plan-tasks:
          items:
            type: string
          type: array
        status:
          type: string
        storage-credentials:
          items:
            additionalProperties: {}
            type: object
          type: array
      type: object
    IcebergPlanTask:
      properties:
        plan-task:
          type: string
      required:
      - plan-task
      type: object
    IcebergPropertyChange:
      properties:
        missing:
          items:
            type: string
          type: array
        removed:
          items:
            type: string
          type: array
        updated:
          items:
            type: string
          type: array
      type: object
    IcebergPropertyUpdate:
      properties:
        removals:
          items:
            type: string
          type:
          - array
          - 'null'
        updates:
          additionalProperties:
            type: string
          type:
          - object
          - 'null'
      type: object
    IcebergRegister:
      properties:
        metadata-location:
          type: string
        name:
          type: string
        overwrite:
          default: false
          type:
          - boolean
          - 'null'
      required:
      - metadata-location
      - name
      type: object
    IcebergRename:
      properties:
        destination:
          $ref: '#/components/schemas/IcebergIdentifier'
        source:
          $ref: '#/components/schemas/IcebergIdentifier'
      required:
      - destination
      - source
      type: object
    IcebergReport:
      additionalProperties: true
      properties:
        metrics:
          additionalProperties: {}
          type: object
        report-type:
          maxLength: 100
          type: string
      required:
      - report-type
      type: object
    IcebergScan:
      additionalProperties: true
      properties:
        filter:
          description: An Iceberg expression.
      type: object
    IcebergSignRequest:
      properties:
        body:
          type:
          - string
          - 'null'
        headers:
          additionalProperties:
            items:
              type: string
            type: array
          type: object
        method:
          type: string
        properties:
          anyOf:
          - $ref: '#/components/schemas/IcebergTableId'
          - type: 'null'
        uri:
          type: string
      required:
      - headers
      - method
      - uri
      type: object
    IcebergSignature:
      properties:
        headers:
          additionalProperties:
            items:
              type: string
            type: array
          type: object
        uri:
          type: string
      required:
      - headers
      - uri
      type: object
    IcebergTableChange:
      properties:
        identifier:
          $ref: '#/components/schemas/IcebergIdentifier'
        requirements:
          items:
            additionalProperties: {}
            type: object
          type:
          - array
          - 'null'
        updates:
          items:
            additionalProperties: {}
            type: object
          type: array
      required:
      - identifier
      - updates
      type: object
    IcebergTableId:
      properties:
        table-id:
          description: From the table's `config`. It finds a table that is staged, or has been renamed.
          pattern: ^[0-9a-f]{32}$
          type: string
      type: object
    IcebergTasks:
      properties:
        delete-files:
          items:
            additionalProperties: {}
            type: object
          type: array
        file-scan-tasks:
          items:
            additionalProperties: {}
            type: object
          type: array
      type: object
    IcebergTransaction:
      properties:
        table-changes:
          items:
            $ref: '#/components/schemas/IcebergTableChange'
          maxItems: 100
          minItems: 1
          type: array
      required:
      - table-changes
      type: object
    Import:
      additionalProperties: false
      properties:
        format:
          enum:
          - json
          - ndjson
          - csv
          - parquet
          - arrow
          - xlsx
          - zip
          type: string
        mode:
          default: append
          enum:
          - append
          - overwrite
          - upsert
          type: string
        options:
          $ref: '#/components/schemas/ReadOptions'
        paths:
          items:
            type: string
          maxItems: 10000
          minItems: 1
          type: array
      required:
      - format
      - paths
      type: object
    Job:
      additionalProperties: false
      properties:
        attempts:
          type: integer
        created_at:
          format: date-time
          type: string
        error:
          description: As in an error response. While queued, the last attempt's.
          readOnly: true
          type:
          - object
          - 'null'
        finished_at:
          format: date-time
          type:
          - string
          - 'null'
        id:
          type: string
        kind:
          type: string
        progress:
          description: From 0 to 1.
          type: number
        started_at:
          format: date-time
          type:
          - string
          - 'null'
        state:
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
          type: string
        submitted_by:
          type: string
        table_id:
          readOnly: true
          type:
          - string
          - 'null'
      type: object
    JobPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Job'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    MissingColumn:
      additionalProperties: false
      properties:
        column:
          type: string
        tenants:
          description: How many tenants lack it, and give null.
          type: integer
      type: object
    Namespace:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        id:
          type: string
        levels:
          items:
            type: string
          type: array
        name:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          readOnly: true
          type: string
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
      type: object
    NamespaceChange:
      additionalProperties: false
      properties:
        properties:
          additionalProperties:
            type:
            - string
            - 'null'
          description: Set these; null removes one.
          maxProperties: 1000
          type: object
      required:
      - properties
      type: object
    NamespacePage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Namespace'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    NamespaceRequest:
      additionalProperties: false
      properties:
        name:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
      required:
      - name
      type: object
    OAuthError:
      properties:
        error:
          type: string
        error_description:
          type: string
      type: object
    Orphaned:
      additionalProperties: false
      properties:
        table:
          type: string
        tenants:
          description: How many have a mirror of it.
          type: integer
      type: object
    OutOfReach:
      additionalProperties: false
      properties:
        description:
          type: string
        names:
          description: Those that the catalog knows of.
          items:
            type: string
          type: array
        place:
          type: string
      type: object
    PartitionSpec:
      additionalProperties: false
      properties:
        current:
          type: boolean
        partition_by:
          items:
            type: string
          maxItems: 10000
          type: array
        spec_id:
          type: integer
      required:
      - partition_by
      type: object
    PartitionSpecPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/PartitionSpec'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Partitioning:
      additionalProperties: false
      properties:
        partition_by:
          items:
            type: string
          maxItems: 10000
          type: array
      required:
      - partition_by
      type: object
    PastRollback:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        from_snapshot_id:
          type: string
        to_snapshot_id:
          type: string
      type: object
    PastRollbackPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/PastRollback'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Plan:
      additionalProperties: false
      properties:
        files:
          items:
            $ref: '#/components/schemas/DataFile'
          type: array
        files_matched:
          type: integer
        files_total:
          type: integer
        snapshot_id:
          type:
          - string
          - 'null'
      type: object
    PlanRequest:
      additionalProperties: false
      properties:
        as_of:
          description: A commit time.
          format: date-time
          type:
          - string
          - 'null'
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type:
          - object
          - 'null'
        ref:
          description: A branch or tag.
          type:
          - string
          - 'null'
        snapshot_id:
          type:
          - string
          - 'null'
      type: object
    PreviewColumn:
      additionalProperties: false
      properties:
        name:
          type: string
        new:
          description: Whether the upload adds it.
          type: boolean
        nullable:
          type: boolean
        proposed_type:
          description: What to send in `types` for exact sums.
          type:
          - string
          - 'null'
        type:
          type: string
      type: object
    Principal:
      additionalProperties: false
      properties:
        client_id:
          type: string
        created_at:
          format: date-time
          type: string
        name:
          type: string
        role:
          description: 'In a tenant: none, reader, writer, admin. Across tenants: operator, provisioner, analyst,
            metrics.'
          type: string
        rotated_at:
          format: date-time
          type:
          - string
          - 'null'
      required:
      - name
      - role
      type: object
    PrincipalPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Principal'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    PrincipalRequest:
      additionalProperties: false
      properties:
        name:
          type: string
        role:
          description: 'In a tenant: none, reader, writer, admin. Across tenants: operator, provisioner, analyst,
            metrics.'
          type: string
      required:
      - name
      - role
      type: object
    Problem:
      additionalProperties: false
      properties:
        check:
          type: string
        fix:
          description: SQL that mends it.
          type:
          - string
          - 'null'
        message:
          type: string
        table:
          type:
          - string
          - 'null'
      type: object
    PurgeResult:
      additionalProperties: false
      properties:
        files_deleted:
          type: boolean
      type: object
    Query:
      additionalProperties: false
      properties:
        aggregate:
          additionalProperties:
            additionalProperties: {}
            type: object
          description: By result name, one of $count, $count_distinct, $sum, $avg, $min, $max with a column.
          maxProperties: 10000
          type: object
        as_of:
          description: A commit time.
          format: date-time
          type:
          - string
          - 'null'
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type:
          - object
          - 'null'
        group_by:
          items:
            type: string
          maxItems: 10000
          type: array
        limit:
          maximum: 1000000000
          minimum: 0
          type:
          - integer
          - 'null'
        offset:
          maximum: 1000000000
          minimum: 0
          type:
          - integer
          - 'null'
        ref:
          description: A branch or tag.
          type:
          - string
          - 'null'
        select:
          description: Columns or dotted paths. By default, every column.
          items:
            type: string
          maxItems: 10000
          type: array
        snapshot_id:
          type:
          - string
          - 'null'
        sort:
          description: '`-` before a column sorts downwards. Nulls count as lowest.'
          items:
            type: string
          maxItems: 10000
          type: array
      type: object
    QueryResult:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/ResultColumn'
          type: array
        rows:
          items:
            additionalProperties: {}
            type: object
          type: array
        snapshot_id:
          type:
          - string
          - 'null'
        stats:
          $ref: '#/components/schemas/ScanStats'
        truncated:
          type: boolean
      type: object
    Quota:
      additionalProperties: false
      properties:
        max_bytes:
          description: Compared with `usage.size_bytes`.
          maximum: 9223372036854775807
          minimum: 0
          type:
          - integer
          - 'null'
        max_running_jobs:
          description: Further jobs wait in the queue.
          maximum: 9223372036854775807
          minimum: 1
          type:
          - integer
          - 'null'
        max_tables:
          description: Views and dropped tables do not count.
          maximum: 9223372036854775807
          minimum: 0
          type:
          - integer
          - 'null'
        requests_per_second:
          description: Of the tenant's own principals, in each API process.
          maximum: 1000000000.0
          minimum: 0.001
          type:
          - number
          - 'null'
      type: object
    ReadOptions:
      additionalProperties: false
      properties:
        date_format:
          description: A strptime pattern, such as `%d/%m/%Y`.
          type: string
        decimal:
          description: 'The decimal mark: `.` or `,`.'
          type: string
        delimiter:
          description: One character, or `tab`.
          type: string
        encoding:
          description: UTF-8 by default.
          type: string
        header_row:
          description: The line of a CSV file's header, from 1. Lines above it are left out.
          type: integer
        'null':
          description: Texts that mean null, in text columns too.
          items:
            type: string
          type: array
        percent:
          description: Whether `12%` is 0.12 or 12.
          enum:
          - fraction
          - number
          type: string
        sheet:
          description: In a workbook. By default the only one with data.
          type: string
        skip_last:
          description: Lines to leave out at the end. 0 loads a row that looks like a total.
          type: integer
        skip_rows:
          description: Lines to leave out after the header. 0 loads a row that looks like units.
          type: integer
      type: object
    Ref:
      additionalProperties: false
      properties:
        name:
          type: string
        snapshot_id:
          type: string
        type:
          type: string
      type: object
    RefPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Ref'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    RefRequest:
      additionalProperties: false
      properties:
        as_of:
          description: A commit time.
          format: date-time
          type:
          - string
          - 'null'
        max_ref_age_ms:
          type: integer
        max_snapshot_age_ms:
          type: integer
        min_snapshots_to_keep:
          type: integer
        ref:
          description: A branch or tag.
          type:
          - string
          - 'null'
        snapshot_id:
          type:
          - string
          - 'null'
        type:
          description: A new ref is a tag by default.
          enum:
          - tag
          - branch
          type: string
      type: object
    RefreshResult:
      additionalProperties: false
      properties:
        missing_columns:
          items:
            $ref: '#/components/schemas/MissingColumn'
          type: array
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        retries:
          description: How often the write met a conflict and tried again.
          type: integer
        rows_written:
          type: integer
        skipped:
          items:
            $ref: '#/components/schemas/SkippedTenant'
          type: array
        snapshot_id:
          type:
          - string
          - 'null'
        stats:
          $ref: '#/components/schemas/FleetStats'
        table:
          type: string
        tenant:
          type: string
      type: object
    Registration:
      additionalProperties: false
      properties:
        dry_run:
          description: Only check the table (200). Its namespace need not exist yet.
          type: boolean
        format:
          default: iceberg
          description: '`iceberg` or `delta`.'
          type: string
        location:
          description: The table's folder, or an Iceberg metadata file.
          type: string
        name:
          type: string
        omit_properties:
          description: Iceberg properties to leave out, such as those that are refused.
          items:
            type: string
          maxItems: 10000
          type: array
      required:
      - location
      - name
      type: object
    Replay:
      additionalProperties: false
      properties:
        ids:
          items:
            pattern: ^[0-9]{1,18}$
            type: string
          maxItems: 1000
          minItems: 1
          type: array
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        table:
          type: string
      type: object
    ReplayResult:
      additionalProperties: false
      properties:
        remaining:
          description: Those for which the buffer had no room.
          type: integer
        replayed:
          type: integer
      type: object
    Report:
      additionalProperties: false
      properties:
        dry_run:
          type: boolean
        items:
          items:
            $ref: '#/components/schemas/TenantOutcome'
          type: array
        next_page_token:
          type:
          - string
          - 'null'
        version:
          type: integer
      required:
      - items
      type: object
    ResultColumn:
      additionalProperties: false
      properties:
        name:
          type: string
        nullable:
          type: boolean
        type:
          type: string
      type: object
    Resync:
      additionalProperties: false
      properties:
        tables:
          description: By default, all.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
      type: object
    Role:
      additionalProperties: false
      properties:
        role:
          description: 'In a tenant: none, reader, writer, admin. Across tenants: operator, provisioner, analyst,
            metrics.'
          type: string
      required:
      - role
      type: object
    Rollback:
      additionalProperties: false
      properties:
        as_of:
          description: A commit time.
          format: date-time
          type:
          - string
          - 'null'
        dry_run:
          default: false
          description: Change nothing, and answer with what would change.
          type: boolean
        expected_preview_id:
          description: Answer 409 unless the call does what that dry run showed.
          pattern: ^[0-9a-f-]{1,64}$
          type: string
        force:
          default: false
          description: Needed for a table that mirrors a source, which it then no longer matches.
          type: boolean
        ref:
          description: A branch or tag.
          type:
          - string
          - 'null'
        snapshot_id:
          type:
          - string
          - 'null'
      type: object
    RollbackResult:
      additionalProperties: false
      properties:
        added_rows:
          description: In the files that it added, rewritten rows included.
          type:
          - integer
          - 'null'
        committed_at:
          format: date-time
          type: string
        damage:
          description: 'In a dry run: why the files and rows could not be compared.'
          type:
          - string
          - 'null'
        diff:
          $ref: '#/components/schemas/Diff'
          description: 'In a dry run: from the table as it is, with its current schema.'
        layout_changes:
          description: 'In a dry run: each is `{field, from, to}`, of `partition_by`, `sort_by` or `primary_key`.'
          items:
            additionalProperties: {}
            type: object
          type: array
        operation:
          type: string
        parent_id:
          type:
          - string
          - 'null'
        preview_id:
          description: From a dry run, to send back as `expected_preview_id`.
          type: string
        removed_rows:
          description: In the files that it removed.
          type:
          - integer
          - 'null'
        schema_id:
          type:
          - integer
          - 'null'
        snapshot_id:
          type: string
        summary:
          additionalProperties:
            type: string
          description: As the writer recorded it.
          type: object
        total_bytes:
          type:
          - integer
          - 'null'
        total_files:
          type:
          - integer
          - 'null'
        total_rows:
          description: Null when the snapshot has delete files.
          type:
          - integer
          - 'null'
      type: object
    RolloutRequest:
      additionalProperties: false
      properties:
        dry_run:
          type: boolean
        expected_preview_id:
          description: Skip each tenant for which that dry run did not show the same changes.
          pattern: ^[0-9a-f-]{1,64}$
          type: string
        migrate:
          description: Make breaking changes too. Operator only, unless in a dry run.
          type: boolean
        tenants:
          description: By default, all.
          items:
            type: string
          maxItems: 100000
          minItems: 1
          type: array
        version:
          description: By default, the latest.
          type: integer
      type: object
    RolloutResult:
      additionalProperties: false
      properties:
        counts:
          additionalProperties:
            type: integer
          description: How many tenants have each status.
          type: object
        dry_run:
          type: boolean
        items:
          description: Every tenant, by name.
          items:
            $ref: '#/components/schemas/TenantOutcome'
          type: array
        next_page_token:
          description: Always null.
          type:
          - string
          - 'null'
        preview_id:
          description: From a dry run, to send back as `expected_preview_id`.
          type: string
        template:
          type: string
        version:
          type: integer
      type: object
    RolloutSummary:
      additionalProperties: false
      properties:
        dry_run:
          type: boolean
        job:
          $ref: '#/components/schemas/Job'
        version:
          type: integer
      type: object
    RolloutSummaryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/RolloutSummary'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Rotation:
      additionalProperties: false
      properties:
        grace_seconds:
          default: 0
          description: How long the old secret still works.
          maximum: 2592000
          minimum: 0
          type: integer
      type: object
    RoutedReceipt:
      additionalProperties: false
      properties:
        accepted:
          description: Events that were new.
          type: integer
        duplicates:
          description: Events that had been accepted before.
          type: integer
        skipped:
          description: Messages that change no row, such as tombstones and heartbeats.
          type: integer
        status:
          enum:
          - ok
          - buffered
          - duplicate
          type: string
        unrouted:
          description: Changes that wait for their tenants.
          type: integer
      type: object
    RowDeletion:
      additionalProperties: false
      properties:
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type: object
      required:
      - filter
      type: object
    RowUpdate:
      additionalProperties: false
      properties:
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type: object
        set:
          additionalProperties: {}
          description: New values, by column or dotted path.
          minProperties: 1
          type: object
      required:
      - filter
      - set
      type: object
    ScanResult:
      additionalProperties: false
      properties:
        rows:
          type: integer
      type: object
    ScanStats:
      additionalProperties: false
      properties:
        cached:
          description: There, and true, when an equal query's result was reused.
          type: boolean
        files_scanned:
          description: Not there for a restricted reader, whose `files_total` is null.
          type: integer
        files_total:
          type:
          - integer
          - 'null'
      type: object
    SchemaChange:
      additionalProperties: false
      properties:
        add:
          description: A dotted name adds a struct's field.
          items:
            $ref: '#/components/schemas/Column'
          maxItems: 10000
          type: array
        change_type:
          additionalProperties:
            type: string
          type: object
        drop:
          items:
            type: string
          maxItems: 10000
          type: array
        dry_run:
          default: false
          type: boolean
        make_optional:
          items:
            type: string
          maxItems: 10000
          type: array
        make_required:
          items:
            type: string
          maxItems: 10000
          type: array
        migrate:
          default: false
          description: Allow a breaking change, which a Spark job then makes.
          type: boolean
        parse_json:
          description: Variants, and text that `change_type` makes one, whose text is parsed as JSON.
          items:
            type: string
          maxItems: 10000
          type: array
        rename:
          additionalProperties:
            type: string
          type: object
      type: object
    SchemaChangeResult:
      additionalProperties: false
      properties:
        breaking:
          items:
            $ref: '#/components/schemas/Breakage'
          type: array
        columns:
          items:
            $ref: '#/components/schemas/Column'
          type: array
        compatible:
          type: boolean
        retries:
          type: integer
        snapshot_id:
          description: After a migration.
          type:
          - string
          - 'null'
      type: object
    SchemaHistory:
      additionalProperties: false
      properties:
        changes:
          description: From the schema before it, as in a diff.
          items:
            additionalProperties: {}
            type: object
          type: array
        columns:
          items:
            $ref: '#/components/schemas/Column'
          type: array
        current:
          type: boolean
        primary_key:
          items:
            type: string
          maxItems: 10000
          type: array
        schema_id:
          type: integer
      type: object
    SchemaHistoryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/SchemaHistory'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    SchemaVersion:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/Column'
          type: array
        current:
          type: boolean
        primary_key:
          items:
            type: string
          maxItems: 10000
          type: array
        schema_id:
          type: integer
      type: object
    SkipRate:
      additionalProperties: false
      properties:
        after:
          type: number
        before:
          type: number
      type: object
    SkippedTenant:
      additionalProperties: false
      properties:
        reason:
          enum:
          - no_table
          - suspended
          - no_snapshot
          type: string
        tenant:
          type: string
      type: object
    Snapshot:
      additionalProperties: false
      properties:
        added_rows:
          description: In the files that it added, rewritten rows included.
          type:
          - integer
          - 'null'
        committed_at:
          format: date-time
          type: string
        operation:
          type: string
        parent_id:
          type:
          - string
          - 'null'
        removed_rows:
          description: In the files that it removed.
          type:
          - integer
          - 'null'
        schema_id:
          type:
          - integer
          - 'null'
        snapshot_id:
          type: string
        summary:
          additionalProperties:
            type: string
          description: As the writer recorded it.
          type: object
        total_bytes:
          type:
          - integer
          - 'null'
        total_files:
          type:
          - integer
          - 'null'
        total_rows:
          description: Null when the snapshot has delete files.
          type:
          - integer
          - 'null'
      type: object
    SnapshotPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Snapshot'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Source:
      additionalProperties: false
      properties:
        batches:
          type: integer
        connected:
          type: boolean
        events:
          type: integer
        id:
          type: string
        last_batch:
          description: The highest batch number since the last reset.
          type:
          - integer
          - 'null'
        last_sequence:
          description: The highest sequence since the last reset.
          type:
          - integer
          - 'null'
        resets:
          type: integer
        seen_at:
          format: date-time
          type: string
        shard:
          type:
          - string
          - 'null'
      type: object
    SourcePage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Source'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    SourceRequest:
      additionalProperties: false
      properties:
        create_tenants:
          description: Make a tenant that has never existed.
          type: boolean
        exclude_columns:
          description: '`table.column` names that never leave the database.'
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        exclude_tables:
          description: Tables that are left out, though a pattern matches them.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        format:
          description: For the tables that are made.
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        paused:
          type: boolean
        publication:
          description: Use this one, and never alter it.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        shared_tables:
          description: Tables that go to the tenant `global`.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        slot:
          description: Use this one.
          pattern: ^[a-z0-9_]{1,63}$
          type:
          - string
          - 'null'
        tables:
          description: Names or patterns such as `public.*`. With none, all of `public`, or with a tenant per schema
            all others.
          items:
            pattern: '[^\x00-\x1f]{1,255}\Z'
            type: string
          maxItems: 10000
          type: array
        template:
          description: For the tenants that are made.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        tenant:
          description: All rows go to this tenant.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        tenant_column:
          description: Each row goes to the tenant that this column names.
          pattern: ^[^\x00-\x1f]{1,255}$
          type:
          - string
          - 'null'
        tenant_name:
          description: Such as `c-{value}`. `{hex}` is the value's bytes in hexadecimal.
          pattern: ^[^\x00-\x1f]{1,255}$
          type: string
        tenant_per_schema:
          description: Each schema goes to a tenant of its own.
          type: boolean
        type:
          enum:
          - postgres
          type: string
        url:
          description: '`postgresql://user:password@host/database`. It is encrypted, and the password is never returned.'
          maxLength: 4096
          type: string
      type: object
    SourceState:
      additionalProperties: false
      properties:
        batchesReceived:
          type: integer
        connected:
          type: boolean
        eventsReceived:
          type: integer
        lastActivityTime:
          type: integer
        lastReceivedSequence:
          type:
          - integer
          - 'null'
        shardName:
          type:
          - string
          - 'null'
        sourceDoId:
          type: string
      type: object
    SourceTable:
      additionalProperties: false
      properties:
        columns_left_out:
          description: Those that are excluded or generated.
          items:
            type: string
          type: array
        error:
          type:
          - string
          - 'null'
        name:
          type: string
        problems:
          description: Why it has failed, or is skipped.
          items:
            $ref: '#/components/schemas/Problem'
          type: array
        progress:
          description: Of its copy, from 0 to 1.
          type:
          - number
          - 'null'
        rows_copied:
          type:
          - integer
          - 'null'
        state:
          enum:
          - copying
          - streaming
          - failed
          - skipped
          type: string
      type: object
    Sql:
      additionalProperties: false
      properties:
        as_of:
          description: Reads every table as it was at this time.
          format: date-time
          type:
          - string
          - 'null'
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        parameters:
          additionalProperties: {}
          description: The values of `:name`, which are bound.
          type: object
        sql:
          description: One query in Spark SQL.
          type: string
      required:
      - sql
      type: object
    SqlResult:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/ResultColumn'
          type: array
        rows:
          items:
            additionalProperties: {}
            type: object
          type: array
        snapshots:
          description: By table, the snapshot that was read.
          readOnly: true
          type: object
        stats:
          $ref: '#/components/schemas/ScanStats'
        truncated:
          type: boolean
      type: object
    Storage:
      additionalProperties: false
      properties:
        access:
          description: How engines reach the files.
          enum:
          - vend
          - sign
          type: string
        access_key_id:
          pattern: ^[!-~]+$
          type: string
          writeOnly: true
        account_id:
          description: The Cloudflare account, for R2.
          type: string
        endpoint:
          type: string
        jurisdiction:
          description: An R2 jurisdiction, such as `eu`.
          type: string
        kms_key_id:
          description: Turns on SSE-KMS.
          pattern: ^[\w:/-]+$
          type: string
        location:
          description: A path, `s3://bucket/prefix` or `r2://bucket/prefix`.
          type: string
        region:
          type: string
        role_arn:
          description: The role that STS assumes.
          pattern: ^arn:[a-z-]+:\S+$
          type: string
        secret_access_key:
          description: Encrypted at rest, and never returned.
          pattern: ^[!-~]+$
          type: string
          writeOnly: true
        sts_endpoint:
          type: string
      required:
      - location
      type: object
    SyncResult:
      additionalProperties: false
      properties:
        behind:
          description: The first 1,000 mirrors that cannot take their changes.
          items:
            $ref: '#/components/schemas/Behind'
          type: array
        complete:
          description: False if a mirror is behind, or has dead letters.
          type: boolean
        dead_letters:
          type: integer
        orphaned:
          description: Mirrors that are no longer updated, since their table was renamed, dropped or left out.
          items:
            $ref: '#/components/schemas/Orphaned'
          type: array
        unrouted_rows:
          description: Changes that have no tenant.
          type: integer
      type: object
    Table:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/Column'
          maxItems: 10000
          minItems: 1
          type: array
        created_at:
          format: date-time
          type: string
        earliest_as_of:
          format: date-time
          type:
          - string
          - 'null'
        file_count:
          type:
          - integer
          - 'null'
        format:
          default: iceberg
          description: '`iceberg` or `delta`.'
          type: string
        format_version:
          type: integer
        id:
          type: string
        location:
          type: string
        metadata_location:
          type:
          - string
          - 'null'
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        partition_by:
          description: Columns, or `year`, `month`, `day`, `hour`, `bucket(n, c)`, `truncate(n, c)`.
          items:
            type: string
          maxItems: 10000
          type: array
        primary_key:
          items:
            type: string
          maxItems: 10000
          type: array
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        restricted:
          description: There for a restricted reader, who gets only the names and its columns.
          type: boolean
        row_count:
          description: Null when only a scan can tell, as with some delete files.
          type:
          - integer
          - 'null'
        size_bytes:
          type: integer
        snapshot_id:
          type:
          - string
          - 'null'
        sort_by:
          description: Columns; `-` before one sorts downwards.
          items:
            type: string
          maxItems: 10000
          type: array
        updated_at:
          format: date-time
          type: string
      required:
      - columns
      - name
      type: object
    TableBacklog:
      additionalProperties: false
      properties:
        batchCount:
          type: integer
        error:
          description: Why the last flush failed. It is tried again.
          type:
          - string
          - 'null'
        eventCount:
          type: integer
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        oldestBatchTime:
          type:
          - integer
          - 'null'
        table:
          type: string
        totalSizeBytes:
          type: integer
      type: object
    TableChange:
      additionalProperties: false
      properties:
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        properties:
          additionalProperties:
            type:
            - string
            - 'null'
          description: Set these; null removes one.
          maxProperties: 1000
          type: object
      type: object
    TableCompactionPolicy:
      additionalProperties: false
      properties:
        columns:
          items:
            type: string
          maxItems: 10000
          type: array
        enabled:
          type: boolean
        min_files:
          description: The fewest small files in a partition that are worth rewriting.
          maximum: 1000000
          minimum: 2
          type: integer
        strategy:
          enum:
          - bin-packing
          - sort
          - z-order
          - hilbert
          type: string
        target_file_size_bytes:
          maximum: 17179869184
          minimum: 16384
          type: integer
      type: object
    TableCredentials:
      additionalProperties: false
      properties:
        access:
          description: '`vend`; or with no credentials, `sign` (under /v1) or `local`.'
          type: string
        access_key_id:
          type: string
        endpoint:
          type:
          - string
          - 'null'
        expires_at:
          format: date-time
          type: string
        locations:
          items:
            type: string
          type: array
        region:
          type:
          - string
          - 'null'
        secret_access_key:
          type: string
        session_token:
          type: string
        writable:
          type: boolean
      type: object
    TableDefinition:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/Column'
          maxItems: 10000
          minItems: 1
          type: array
        format:
          default: iceberg
          description: '`iceberg` or `delta`.'
          type: string
        name:
          type: string
        partition_by:
          description: Columns, or `year`, `month`, `day`, `hour`, `bucket(n, c)`, `truncate(n, c)`.
          items:
            type: string
          maxItems: 10000
          type: array
        primary_key:
          items:
            type: string
          maxItems: 10000
          type: array
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        sort_by:
          description: Columns; `-` before one sorts downwards.
          items:
            type: string
          maxItems: 10000
          type: array
      required:
      - columns
      - name
      type: object
    TableFilter:
      additionalProperties: false
      properties:
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type: object
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        table:
          type: string
      required:
      - filter
      - namespace
      - table
      type: object
    TableHealth:
      additionalProperties: false
      properties:
        advice:
          items:
            $ref: '#/components/schemas/Advice'
          type: array
        automatic_jobs:
          description: The scheduler's latest job of each kind.
          items:
            $ref: '#/components/schemas/Job'
          type: array
        data_files:
          type:
          - integer
          - 'null'
        delete_files:
          type:
          - integer
          - 'null'
        expirable_snapshots:
          description: What a vacuum would expire at the policy's retention.
          type: integer
        manifests:
          type:
          - integer
          - 'null'
        missing_files:
          description: Of the current snapshot.
          type:
          - integer
          - 'null'
        missing_paths:
          description: The first 100.
          items:
            type: string
          type: array
        size_bytes:
          type:
          - integer
          - 'null'
        small_files:
          description: Under half of the target size.
          type:
          - integer
          - 'null'
        snapshot_id:
          type:
          - string
          - 'null'
        snapshots:
          type: integer
        status:
          enum:
          - healthy
          - needs_maintenance
          - damaged
          type: string
        target_file_size_bytes:
          type: integer
        wrong_bounds_files:
          description: Data files whose recorded bounds may leave values out. `compact` mends them.
          type:
          - integer
          - 'null'
      type: object
    TableOutcome:
      additionalProperties: false
      properties:
        from_row_count:
          description: In a dry run, if metadata can tell.
          type:
          - integer
          - 'null'
        from_snapshot_id:
          type:
          - string
          - 'null'
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        needs_force:
          description: Whether it was skipped only because it mirrors a source.
          type: boolean
        reason:
          description: Why it was skipped, or emptied.
          type:
          - string
          - 'null'
        status:
          enum:
          - restored
          - emptied
          - unchanged
          - skipped
          type: string
        table:
          type: string
        to_row_count:
          type:
          - integer
          - 'null'
        to_snapshot_id:
          type:
          - string
          - 'null'
      type: object
    TablePolicy:
      additionalProperties: false
      properties:
        checkpoint:
          $ref: '#/components/schemas/CheckpointPolicy'
        compaction:
          $ref: '#/components/schemas/TableCompactionPolicy'
        vacuum:
          $ref: '#/components/schemas/VacuumPolicy'
      type: object
    TablePolicyInForce:
      additionalProperties: false
      properties:
        checkpoint:
          $ref: '#/components/schemas/CheckpointPolicy'
        compaction:
          $ref: '#/components/schemas/TableCompactionPolicy'
        overrides:
          $ref: '#/components/schemas/TablePolicy'
          description: The part that the table sets.
        vacuum:
          $ref: '#/components/schemas/VacuumPolicy'
      type: object
    TableSummary:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        format:
          type: string
        id:
          type: string
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        size_bytes:
          type: integer
        updated_at:
          format: date-time
          type: string
      type: object
    TableSummaryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/TableSummary'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Target:
      additionalProperties: false
      properties:
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        table:
          type: string
      required:
      - namespace
      - table
      type: object
    Template:
      additionalProperties: false
      properties:
        created_at:
          description: When this version was made.
          format: date-time
          type: string
        created_by:
          type: string
        maintenance:
          $ref: '#/components/schemas/TenantPolicy'
        name:
          type: string
        namespaces:
          items:
            $ref: '#/components/schemas/TemplateNamespace'
          type: array
        tenants:
          description: How many have the template.
          type: integer
        tenants_behind:
          description: How many of them have not reached this version.
          type: integer
        version:
          type: integer
        would_change:
          description: 'From a dry run: the fields that differ from what is stored.'
          items:
            type: string
          type: array
      type: object
    TemplateColumn:
      additionalProperties: false
      properties:
        doc:
          type:
          - string
          - 'null'
        name:
          type: string
        nullable:
          description: True unless the column is in the primary key.
          type: boolean
        renamed_from:
          description: Its name in the version before. It may stay in later versions.
          type: string
        type:
          description: Such as `int64`, `decimal(10,2)` or `list<string>`.
          type: string
      required:
      - name
      - type
      type: object
    TemplateNamespace:
      additionalProperties: false
      properties:
        name:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        tables:
          items:
            $ref: '#/components/schemas/TemplateTable'
          maxItems: 1000
          type: array
        views:
          items:
            $ref: '#/components/schemas/ViewDefinition'
          maxItems: 200
          type: array
      required:
      - name
      type: object
    TemplateRequest:
      additionalProperties: false
      properties:
        maintenance:
          $ref: '#/components/schemas/TenantPolicy'
          description: Each tenant's maintenance policy.
        namespaces:
          items:
            $ref: '#/components/schemas/TemplateNamespace'
          maxItems: 1000
          type: array
      required:
      - namespaces
      type: object
    TemplateSummary:
      additionalProperties: false
      properties:
        created_at:
          description: When this version was made.
          format: date-time
          type: string
        created_by:
          type: string
        name:
          type: string
        tenants:
          description: How many have the template.
          type: integer
        tenants_behind:
          description: How many of them have not reached this version.
          type: integer
        version:
          type: integer
      type: object
    TemplateSummaryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/TemplateSummary'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    TemplateTable:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/TemplateColumn'
          maxItems: 10000
          minItems: 1
          type: array
        format:
          default: iceberg
          description: '`iceberg` or `delta`.'
          type: string
        name:
          type: string
        partition_by:
          description: Columns, or `year`, `month`, `day`, `hour`, `bucket(n, c)`, `truncate(n, c)`.
          items:
            type: string
          maxItems: 10000
          type: array
        primary_key:
          items:
            type: string
          maxItems: 10000
          type: array
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        sort_by:
          description: Columns; `-` before one sorts downwards.
          items:
            type: string
          maxItems: 10000
          type: array
      required:
      - columns
      - name
      type: object
    TemplateVersion:
      additionalProperties: false
      properties:
        created_at:
          description: When this version was made.
          format: date-time
          type: string
        created_by:
          type: string
        maintenance:
          $ref: '#/components/schemas/TenantPolicy'
        name:
          type: string
        namespaces:
          items:
            $ref: '#/components/schemas/TemplateNamespace'
          type: array
        tenants:
          description: How many are at this version.
          type: integer
        version:
          type: integer
      type: object
    TemplateVersionSummary:
      additionalProperties: false
      properties:
        created_at:
          description: When this version was made.
          format: date-time
          type: string
        created_by:
          type: string
        name:
          type: string
        tenants:
          description: How many are at this version.
          type: integer
        version:
          type: integer
      type: object
    TemplateVersionSummaryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/TemplateVersionSummary'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Tenant:
      additionalProperties: false
      properties:
        allowed_locations:
          items:
            type: string
          type: array
        created_at:
          format: date-time
          type: string
        id:
          type: string
        location:
          description: The folder that new tables go into.
          type: string
        name:
          type: string
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        quota:
          $ref: '#/components/schemas/Quota'
        state:
          type: string
        storage:
          anyOf:
          - $ref: '#/components/schemas/Storage'
          - type: 'null'
        template:
          type:
          - string
          - 'null'
        template_version:
          description: The version that the tenant has reached.
          type:
          - integer
          - 'null'
        usage:
          $ref: '#/components/schemas/Usage'
        would_change:
          description: 'From a dry run: the fields that differ from what is stored.'
          items:
            type: string
          type: array
      type: object
    TenantOutcome:
      additionalProperties: false
      properties:
        breaking:
          description: Each is `{table, column, reason}`.
          items:
            type: object
          type: array
        changes:
          description: Each is `{change, table?, column?, from?, to?}`.
          items:
            type: object
          type: array
        from_version:
          type: integer
        reason:
          description: Why the tenant was skipped, or failed.
          type:
          - string
          - 'null'
        status:
          description: '`started` shows only in the report of a rollout that did not finish.'
          enum:
          - updated
          - unchanged
          - skipped
          - failed
          - started
          type: string
        tenant:
          type: string
      type: object
    TenantPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Tenant'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    TenantPolicy:
      additionalProperties: false
      properties:
        checkpoint:
          $ref: '#/components/schemas/CheckpointPolicy'
        compaction:
          $ref: '#/components/schemas/CompactionPolicy'
        vacuum:
          $ref: '#/components/schemas/VacuumPolicy'
      type: object
    TenantPolicyInForce:
      additionalProperties: false
      properties:
        checkpoint:
          $ref: '#/components/schemas/CheckpointPolicy'
        compaction:
          $ref: '#/components/schemas/CompactionPolicy'
        overrides:
          $ref: '#/components/schemas/TenantPolicy'
          description: The part that the tenant sets.
        vacuum:
          $ref: '#/components/schemas/VacuumPolicy'
      type: object
    TenantRequest:
      additionalProperties: false
      properties:
        allowed_locations:
          description: Operator only. Other folders where the tenant may keep tables, and import from.
          items:
            type: string
          maxItems: 100
          type: array
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        quota:
          anyOf:
          - $ref: '#/components/schemas/Quota'
          - type: 'null'
          description: Null lifts every limit.
        state:
          enum:
          - active
          - read_only
          - suspended
          type: string
        storage:
          anyOf:
          - $ref: '#/components/schemas/Storage'
          - type: 'null'
          description: Operator only. Null is the server's warehouse.
        template:
          description: Gives the tenant this template's namespaces and tables. Null detaches it.
          type:
          - string
          - 'null'
      type: object
    TenantRestoration:
      additionalProperties: false
      properties:
        name:
          description: For when the old name has been taken.
          type: string
      type: object
    TenantRestore:
      additionalProperties: false
      properties:
        allow_partial:
          description: Go on without the tables that cannot join in.
          type: boolean
        as_of:
          format: date-time
          type: string
        dry_run:
          type: boolean
        expected_preview_id:
          description: Answer 409 unless the call does what that dry run showed.
          pattern: ^[0-9a-f-]{1,64}$
          type: string
        force:
          description: Take in the tables that mirror a source too.
          type: boolean
      required:
      - as_of
      type: object
    TenantRestoreResult:
      additionalProperties: false
      properties:
        as_of:
          format: date-time
          type: string
        complete:
          description: False when a table is skipped.
          type: boolean
        dry_run:
          type: boolean
        preview_id:
          description: From a dry run, to send back as `expected_preview_id`.
          type:
          - string
          - 'null'
        tables:
          items:
            $ref: '#/components/schemas/TableOutcome'
          type: array
      type: object
    Token:
      properties:
        access_token:
          type: string
        expires_in:
          type: integer
        issued_token_type:
          type: string
        token_type:
          type: string
      type: object
    TokenRequest:
      properties:
        client_id:
          type: string
        client_secret:
          type: string
        grant_type:
          enum:
          - client_credentials
          - urn:ietf:params:oauth:grant-type:token-exchange
          type: string
        scope:
          description: 'Accepted and passed over: the role decides.'
          type: string
        subject_token:
          type: string
      required:
      - grant_type
      type: object
    TokenTable:
      additionalProperties: false
      properties:
        columns:
          description: The only ones shown.
          items:
            type: string
          maxItems: 10000
          minItems: 1
          type:
          - array
          - 'null'
        filter:
          additionalProperties: {}
          description: A filter in MongoDB's syntax.
          type:
          - object
          - 'null'
        masks:
          additionalProperties:
            enum:
            - 'null'
            - hash
            - last4
            type: string
          description: By column, or by the dotted path of a struct's field.
          maxLength: 10000
          type:
          - object
          - 'null'
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        table:
          description: A table or view.
          type: string
      required:
      - namespace
      - table
      type: object
    UnroutedReplay:
      additionalProperties: false
      properties:
        remaining:
          type: integer
        replayed:
          type: integer
      type: object
    UnroutedRow:
      additionalProperties: false
      properties:
        operation:
          description: Null for rows that are only counted, and stay in the source.
          type:
          - string
          - 'null'
        reason:
          type: string
        received_at:
          format: date-time
          type: string
        row:
          additionalProperties: {}
          type:
          - object
          - 'null'
        rows:
          type: integer
        table:
          type: string
        tenant:
          description: Null if the row's value is null, or gives no valid name.
          type:
          - string
          - 'null'
      type: object
    UnroutedRowPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/UnroutedRow'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    UploadResult:
      additionalProperties: false
      properties:
        columns:
          description: Those that the upload has.
          items:
            $ref: '#/components/schemas/PreviewColumn'
          type: array
        files_added:
          type: integer
        options:
          additionalProperties: {}
          description: Those that were given, and those that the file has settled.
          type: object
        retries:
          description: How often the write met a conflict and tried again.
          type: integer
        rows:
          type: integer
        rows_deleted:
          type: integer
        rows_updated:
          type: integer
        rows_written:
          type: integer
        sample:
          description: The first rows, as they would be stored.
          items:
            type: object
          readOnly: true
          type: array
        snapshot_id:
          type:
          - string
          - 'null'
      type: object
    Usage:
      additionalProperties: false
      properties:
        queued_jobs:
          type: integer
        running_jobs:
          type: integer
        size_bytes:
          description: The files of the tables' current snapshots and branches.
          type: integer
        tables:
          type: integer
      type: object
    UsageReport:
      additionalProperties: false
      properties:
        queued_jobs:
          type: integer
        quota:
          $ref: '#/components/schemas/Quota'
        requests_last_minute:
          description: Those that count towards the rate, in the API process that answers.
          type: integer
        running_jobs:
          type: integer
        size_bytes:
          description: The files of the tables' current snapshots and branches.
          type: integer
        tables:
          type: integer
      type: object
    Vacuum:
      additionalProperties: false
      properties:
        dry_run:
          description: Change nothing, and answer as a real run would, with `files_to_delete`.
          type: boolean
        expected_preview_id:
          description: Answer 409 unless the call does what that dry run showed.
          pattern: ^[0-9a-f-]{1,64}$
          type: string
        retention_hours:
          description: The table stays readable as of any moment this far back.
          maximum: 1000000.0
          minimum: 1.0
          type: number
      type: object
    VacuumPolicy:
      additionalProperties: false
      properties:
        enabled:
          description: Null means only for tables that change capture made.
          type:
          - boolean
          - 'null'
        retention_hours:
          description: The table stays readable as of any moment this far back.
          maximum: 1000000.0
          minimum: 1.0
          type: number
      type: object
    VacuumResult:
      additionalProperties: false
      properties:
        bytes_freed:
          type: integer
        dry_run:
          type: boolean
        errors:
          description: Why files that are not needed were left.
          items:
            type: string
          type: array
        files_deleted:
          type: integer
        files_remaining:
          description: Beyond what one run deletes, and left for the next.
          type: integer
        files_retained:
          type: integer
        files_scanned:
          type: integer
        files_to_delete:
          items:
            type: string
          type: array
        preview_id:
          description: From a dry run, to send back as `expected_preview_id`.
          type: string
        refs_expired:
          description: Tags and branches past their own `max_ref_age_ms`.
          items:
            type: string
          type: array
        retention_hours:
          description: The request's, or else the policy's.
          type: number
        snapshots_expired:
          type: integer
      type: object
    VerifyResult:
      additionalProperties: false
      properties:
        difference_count:
          type: integer
        differences:
          description: The first 1,000.
          items:
            $ref: '#/components/schemas/Difference'
          type: array
        matches:
          type: boolean
        orphaned:
          description: Mirrors that are no longer updated, since their table was renamed, dropped or left out.
          items:
            $ref: '#/components/schemas/Orphaned'
          type: array
        rows_compared:
          type: integer
        tables_compared:
          description: In all tenants together.
          type: integer
        unrouted_rows:
          description: The source's rows that have no tenant.
          type: integer
      type: object
    View:
      additionalProperties: false
      properties:
        columns:
          items:
            $ref: '#/components/schemas/Column'
          type: array
        created_at:
          format: date-time
          type: string
        id:
          type: string
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        sql:
          description: Null if an engine made it in another dialect than Spark's.
          type:
          - string
          - 'null'
        updated_at:
          format: date-time
          type: string
      type: object
    ViewChange:
      additionalProperties: false
      properties:
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
      type: object
    ViewDefinition:
      additionalProperties: false
      properties:
        name:
          type: string
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        sql:
          description: One query. A table with no namespace is in the view's.
          type: string
      required:
      - name
      - sql
      type: object
    ViewQuery:
      additionalProperties: false
      properties:
        properties:
          additionalProperties:
            type: string
          maxProperties: 1000
          type: object
        sql:
          description: One query. A table with no namespace is in the view's.
          type: string
      required:
      - sql
      type: object
    ViewSummary:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        id:
          type: string
        name:
          type: string
        namespace:
          description: Nested levels are joined by U+001F. A request may give a list of levels instead.
          type: string
        updated_at:
          format: date-time
          type: string
      type: object
    ViewSummaryPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/ViewSummary'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    Webhook:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        error:
          description: Of the latest attempts.
          type:
          - string
          - 'null'
        name:
          type: string
        pending:
          description: Events yet to be delivered. Past 1,000 they wait uncounted.
          type: integer
        secret:
          description: Shown once, when it is made or rotated.
          readOnly: true
          type: string
        tenants:
          items:
            type: string
          type:
          - array
          - 'null'
        types:
          items:
            type: string
          type:
          - array
          - 'null'
        url:
          type: string
      type: object
    WebhookPage:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: '#/components/schemas/Webhook'
          type: array
        next_page_token:
          readOnly: true
          type:
          - string
          - 'null'
      required:
      - items
      type: object
    WebhookRequest:
      additionalProperties: false
      properties:
        tenants:
          description: Only the events of the tenants so named.
          items:
            type: string
          maxItems: 1000
          minItems: 1
          type:
          - array
          - 'null'
        types:
          description: Such as `table.commit` or `tenant.*`. By default, all.
          items:
            type: string
          maxItems: 100
          minItems: 1
          type:
          - array
          - 'null'
        url:
          type: string
      required:
      - url
      type: object
    WriteResult:
      additionalProperties: false
      properties:
        files_added:
          type: integer
        retries:
          description: How often the write met a conflict and tried again.
          type: integer
        rows_deleted:
          type: integer
        rows_updated:
          type: integer
        rows_written:
          type: integer
        snapshot_id:
          type:
          - string
          - 'null'
      type: object
  securitySchemes:
    bearer:
      scheme: bearer
      type: http
info:
  title: Lakeward
  version: 0.2.0
openapi: 3.1.0
paths:
  /api/v1/audit:
    get:
      operationId: audit_list_global
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - in: query
        name: actor
        required: false
        schema:
          type: string
      - in: query
        name: action
        required: false
        schema:
          type: string
      - in: query
        name: target
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditRecordPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: 'List what belongs to no one tenant: principals that span tenants, dropped tenants, unknown tokens.'
      tags:
      - audit
      x-needs: operate
  /api/v1/cdc/debezium:
    post:
      operationId: routed_debezium_accept
      parameters:
      - description: Nested levels are joined by U+001F. A request may give a list of levels instead.
        in: query
        name: namespace
        required: false
        schema:
          default: default
          type: string
      - description: For a table that has no mode yet.
        in: query
        name: mode
        required: false
        schema:
          default: mirror
          enum:
          - mirror
          - log
          type: string
      - description: For a table that does not exist yet.
        in: query
        name: format
        required: false
        schema:
          default: iceberg
          type: string
      - description: 'For tables with no primary key: `a,b` for all of them, or `table:a,b` for one. It may be repeated.
          By default, `id`.'
        explode: true
        in: query
        name: key
        required: false
        schema:
          items:
            type: string
          type: array
        style: form
      - description: By default, the connector's `topic.prefix`.
        in: query
        name: source
        required: false
        schema:
          type: string
      - description: The connector's `unavailable.value.placeholder`.
        in: query
        name: placeholder
        required: false
        schema:
          default: __debezium_unavailable_value
          maxLength: 255
          minLength: 1
          type: string
      - description: '`nest` gives each MySQL database, and each Postgres schema but `public`, a namespace of its
          own. `merge` lets them share a table even if it has a primary key.'
        in: query
        name: schemas
        required: false
        schema:
          enum:
          - merge
          - nest
          type: string
      - description: '`partial` keeps the rows that a later snapshot lacks, for snapshots that are filtered.'
        in: query
        name: snapshots
        required: false
        schema:
          default: whole
          enum:
          - whole
          - partial
          type: string
      - description: A change that would lose a large value, or may, is a dead letter, or stores a null.
        in: query
        name: lost_values
        required: false
        schema:
          default: refuse
          enum:
          - refuse
          - 'null'
          type: string
      - description: Each row goes to the tenant that this column names.
        in: query
        name: tenant_column
        required: false
        schema:
          type: string
      - description: Each schema, or each MySQL database, goes to a tenant of its own.
        in: query
        name: tenant_per_schema
        required: false
        schema:
          type: boolean
      - description: Such as `c-{value}`.
        in: query
        name: tenant_name
        required: false
        schema:
          default: '{value}'
          type: string
      - description: Make a tenant that has never existed.
        in: query
        name: create_tenants
        required: false
        schema:
          type: boolean
      - description: For the tenants that are made.
        in: query
        name: template
        required: false
        schema:
          type: string
      - description: Tables that go to the tenant `global`, joined by commas.
        in: query
        name: shared_tables
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              type:
              - object
              - array
              - 'null'
        description: One of Debezium's JSON envelopes or an array of them, with or without `schema`.
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RoutedReceipt'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Take in Debezium's change events, each for the tenant that its row names.
      tags:
      - routed_debezium
      x-needs: operate
  /api/v1/cdc/debezium/unrouted:
    delete:
      operationId: routed_debezium_discard
      parameters:
      - description: By default, the changes whose tenant is null or not a valid name.
        in: query
        name: tenant
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete the changes that wait for one tenant, or that can have none.
      tags:
      - routed_debezium
      x-needs: operate
    get:
      operationId: routed_debezium_unrouted
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UnroutedRowPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the changes that wait for their tenants, newest first.
      tags:
      - routed_debezium
      x-needs: operate
  /api/v1/cdc/debezium/unrouted/replay:
    post:
      operationId: routed_debezium_replay
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UnroutedReplay'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Send on the changes whose tenants now take them. A worker also does so by itself, within seconds.
      tags:
      - routed_debezium
      x-needs: operate
  /api/v1/dropped:
    get:
      operationId: dropped_list_tenants
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DroppedTenantPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List dropped tenants.
      tags:
      - dropped
      x-needs: provision
  /api/v1/dropped/{id}:
    delete:
      operationId: dropped_purge_tenant
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: False forgets it and leaves its files.
        in: query
        name: purge
        required: false
        schema:
          default: true
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PurgeResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a dropped tenant's files now, for good.
      tags:
      - dropped
      x-needs: operate
    get:
      operationId: dropped_get_tenant
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DroppedTenant'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a dropped tenant.
      tags:
      - dropped
      x-needs: provision
    parameters:
    - in: path
      name: id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/dropped/{id}/restore:
    parameters:
    - in: path
      name: id
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: dropped_restore_tenant
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TenantRestoration'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Bring back a tenant, with its tables and principals.
      tags:
      - dropped
      x-needs: provision
  /api/v1/events:
    get:
      operationId: events_read_global
      parameters:
      - description: From an earlier answer, or `latest`. With none, from the first event.
        in: query
        name: cursor
        required: false
        schema:
          type: string
      - description: Such as `table.commit,tenant.*`.
        explode: false
        in: query
        name: types
        required: false
        schema:
          items:
            type: string
          maxItems: 100
          minItems: 1
          type: array
        style: form
      - description: Seconds to wait for an event, if there is none yet.
        in: query
        name: wait
        required: false
        schema:
          default: 0.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EventPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Read all tenants' events, and those of no one tenant, oldest first.
      tags:
      - events
      x-needs: operate
  /api/v1/jobs:
    get:
      operationId: jobs_list_all_global
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - in: query
        name: state
        required: false
        schema:
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List jobs, newest first.
      tags:
      - jobs
      x-needs: list tenants
  /api/v1/jobs/{job_id}:
    delete:
      operationId: jobs_cancel_global
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Cancel a job. Its `error` says what it leaves. One that has finished stays as it ended.
      tags:
      - jobs
      x-needs: list tenants
    get:
      operationId: jobs_get_global
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a job's state and progress.
      tags:
      - jobs
      x-needs: list tenants
    parameters:
    - in: path
      name: job_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/jobs/{job_id}/report:
    get:
      operationId: rollouts_report
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - in: query
        name: status
        required: false
        schema:
          enum:
          - updated
          - unchanged
          - skipped
          - failed
          - started
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List what a rollout has done to each tenant so far, even if it is running or was cancelled.
      tags:
      - rollouts
      x-needs: provision
    parameters:
    - in: path
      name: job_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/jobs/{job_id}/result:
    get:
      operationId: jobs_result_global
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: '`string` is for browsers.'
        in: query
        name: int64
        required: false
        schema:
          enum:
          - number
          - string
          type: string
      - description: With `,` CSV has decimal commas, and semicolons between its cells.
        in: query
        name: decimal
        required: false
        schema:
          enum:
          - .
          - ','
          type: string
      - description: False leaves CSV text as it is, even if a spreadsheet would run it.
        in: query
        name: escape_formulas
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/QueryResult'
                - $ref: '#/components/schemas/SqlResult'
                - $ref: '#/components/schemas/DescribeResult'
                - $ref: '#/components/schemas/WriteResult'
                - $ref: '#/components/schemas/SchemaChangeResult'
                - $ref: '#/components/schemas/PurgeResult'
                - $ref: '#/components/schemas/FleetResult'
                - $ref: '#/components/schemas/RefreshResult'
                - $ref: '#/components/schemas/CompactionResult'
                - $ref: '#/components/schemas/DeduplicationResult'
                - $ref: '#/components/schemas/VacuumResult'
                - $ref: '#/components/schemas/CheckpointResult'
                - $ref: '#/components/schemas/RolloutResult'
                - $ref: '#/components/schemas/ChangePage'
                - $ref: '#/components/schemas/FlushResult'
                - $ref: '#/components/schemas/SyncResult'
                - $ref: '#/components/schemas/VerifyResult'
                - $ref: '#/components/schemas/ScanResult'
                - $ref: '#/components/schemas/Erasure'
                - $ref: '#/components/schemas/CloneResult'
                - $ref: '#/components/schemas/ExportResult'
            application/vnd.apache.arrow.stream:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Wait for a job, and answer as the call that started it would have.
      tags:
      - jobs
      x-needs: list tenants
    parameters:
    - in: path
      name: job_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/me:
    get:
      operationId: principals_me
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Caller'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Find out whom a token stands for.
      tags:
      - principals
      x-needs: authenticated
  /api/v1/principals:
    get:
      operationId: principals_list_all_global
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PrincipalPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List principals.
      tags:
      - principals
      x-needs: operate
    post:
      operationId: principals_create_global
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PrincipalRequest'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Credential'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a principal, and show its secret once.
      tags:
      - principals
      x-needs: operate
  /api/v1/principals/{name}:
    delete:
      operationId: principals_delete_global
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a principal, with its tokens and grants.
      tags:
      - principals
      x-needs: operate
    get:
      operationId: principals_get_global
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Principal'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a principal.
      tags:
      - principals
      x-needs: operate
    parameters:
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    patch:
      operationId: principals_set_role_global
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Role'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Principal'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Change a principal's role, from its next request on.
      tags:
      - principals
      x-needs: operate
  /api/v1/principals/{name}/rotate:
    parameters:
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: principals_rotate_global
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rotation'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Credential'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Replace a principal's secret. The old one, and its tokens, end when the grace does.
      tags:
      - principals
      x-needs: operate
  /api/v1/query:
    post:
      description: With `into`, which only the operator may give, the result replaces the rows of a table of the
        tenant `global`.
      operationId: fleet_run
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: '`string` is for browsers.'
        in: query
        name: int64
        required: false
        schema:
          enum:
          - number
          - string
          type: string
      - description: With `,` CSV has decimal commas, and semicolons between its cells.
        in: query
        name: decimal
        required: false
        schema:
          enum:
          - .
          - ','
          type: string
      - description: False leaves CSV text as it is, even if a spreadsheet would run it.
        in: query
        name: escape_formulas
        required: false
        schema:
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FleetQuery'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/FleetResult'
                - $ref: '#/components/schemas/RefreshResult'
            application/vnd.apache.arrow.stream:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Query one table in all or some tenants, whose rows gain `_tenant`.
      tags:
      - fleet
      x-needs: read across tenants
  /api/v1/sources:
    get:
      operationId: sources_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatabaseSourcePage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List sources.
      tags:
      - sources
      x-needs: operate
  /api/v1/sources/{source}:
    delete:
      operationId: sources_drop
      parameters:
      - description: Forget the source even if its slot cannot be dropped.
        in: query
        name: force
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop a source, with the slot and the publication that were made for it. The tenants' tables stay.
      tags:
      - sources
      x-needs: operate
    get:
      operationId: sources_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatabaseSource'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a source's state, its lag and each table's progress.
      tags:
      - sources
      x-needs: operate
    parameters:
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
    put:
      description: A check that fails is a 400, whose `problems` each have the SQL that mends it.
      operationId: sources_put
      parameters:
      - description: Check the request, and change nothing.
        in: query
        name: dry_run
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SourceRequest'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatabaseSource'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatabaseSource'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Add a source (201) or change it (200). Omitted fields keep their values.
      tags:
      - sources
      x-needs: operate
  /api/v1/sources/{source}/resync:
    parameters:
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: source_calls_resync
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Resync'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatabaseSource'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Start to copy tables again. Their old rows stay readable meanwhile, and `sync` waits for the new.
      tags:
      - source_calls
      x-needs: operate
  /api/v1/sources/{source}/sync:
    parameters:
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: source_calls_sync
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SyncResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Wait until all that the source had committed before this call can be queried.
      tags:
      - source_calls
      x-needs: operate
  /api/v1/sources/{source}/unrouted:
    get:
      operationId: source_calls_unrouted
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UnroutedRowPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the changes that wait for their tenants, newest first.
      tags:
      - source_calls
      x-needs: operate
    parameters:
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/sources/{source}/unrouted/replay:
    parameters:
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: source_calls_replay
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UnroutedReplay'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Send on the changes whose tenants now take them. The source also does so by itself, within seconds.
      tags:
      - source_calls
      x-needs: operate
  /api/v1/sources/{source}/verify:
    parameters:
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: source_calls_verify
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VerifyResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Compare counts and checksums by tenant and table, as of one moment, while the application writes.
      tags:
      - source_calls
      x-needs: operate
  /api/v1/templates:
    get:
      operationId: templates_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TemplateSummaryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List templates.
      tags:
      - templates
      x-needs: list tenants
  /api/v1/templates/{template}:
    delete:
      operationId: templates_delete
      parameters:
      - description: Needed when it has tenants, which keep their tables.
        in: query
        name: detach
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a template and all its versions.
      tags:
      - templates
      x-needs: provision
    get:
      operationId: templates_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Template'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a template's latest version.
      tags:
      - templates
      x-needs: list tenants
    parameters:
    - in: path
      name: template
      required: true
      schema:
        minLength: 1
        type: string
    put:
      description: 'New tenants get the latest version. Those that exist change only in a rollout. A dry run answers
        with

        `would_change` alone.'
      operationId: templates_put
      parameters:
      - description: Check the request, and change nothing.
        in: query
        name: dry_run
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TemplateRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Template'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Template'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a template (201), or give it a new version if this differs from its latest (200).
      tags:
      - templates
      x-needs: provision
  /api/v1/templates/{template}/rollout:
    parameters:
    - in: path
      name: template
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: rollouts_roll_out
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RolloutRequest'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RolloutResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Bring a template's tenants up to it. Those where that would break something are skipped, and named.
      tags:
      - rollouts
      x-needs: provision
  /api/v1/templates/{template}/rollouts:
    get:
      operationId: rollouts_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RolloutSummaryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a template's rollouts and their dry runs, newest first, for as long as their jobs are kept.
      tags:
      - rollouts
      x-needs: provision
    parameters:
    - in: path
      name: template
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/templates/{template}/versions:
    get:
      operationId: templates_list_versions
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TemplateVersionSummaryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a template's versions, newest first.
      tags:
      - templates
      x-needs: list tenants
    parameters:
    - in: path
      name: template
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/templates/{template}/versions/{version}:
    delete:
      operationId: templates_delete_version
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a version that no tenant is at.
      tags:
      - templates
      x-needs: provision
    get:
      operationId: templates_get_version
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TemplateVersion'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get one version of a template.
      tags:
      - templates
      x-needs: list tenants
    parameters:
    - in: path
      name: template
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: version
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants:
    get:
      operationId: tenants_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - description: Only names that contain this text.
        in: query
        name: search
        required: false
        schema:
          pattern: ^[^\x00-\x1f]{0,255}$
          type: string
      - description: Only the tenants of this template.
        in: query
        name: template
        required: false
        schema:
          pattern: ^[^\x00-\x1f]{0,255}$
          type: string
      - description: Only those whose template has a later version.
        in: query
        name: behind
        required: false
        schema:
          default: false
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List tenants, with their usage.
      tags:
      - tenants
      x-needs: list tenants
  /api/v1/tenants/{tenant}:
    delete:
      operationId: tenants_drop
      parameters:
      - description: Needed when the tenant has tables.
        in: query
        name: cascade
        required: false
        schema:
          default: false
          type: boolean
      - description: Delete its files too, once it can no longer be restored.
        in: query
        name: purge
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop a tenant. It can be restored for some days, and its name is free at once.
      tags:
      - tenants
      x-needs: provision
    get:
      operationId: tenants_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a tenant, with its usage.
      tags:
      - tenants
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    put:
      description: With the tenant's id as `Lakeward-Expected-Tenant-Id` it only updates, and with `none` it only
        creates.
      operationId: tenants_put
      parameters:
      - description: Check the request, and change nothing.
        in: query
        name: dry_run
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TenantRequest'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a tenant (201) or update it (200). Omitted fields keep their values.
      tags:
      - tenants
      x-needs: provision
  /api/v1/tenants/{tenant}/audit:
    get:
      operationId: audit_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - in: query
        name: actor
        required: false
        schema:
          type: string
      - in: query
        name: action
        required: false
        schema:
          type: string
      - in: query
        name: target
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditRecordPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a tenant's changes and reads, and its principals' refusals, newest first.
      tags:
      - audit
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/cdc:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: cdc_send_batch
      parameters:
      - description: Nested levels are joined by U+001F. A request may give a list of levels instead.
        in: query
        name: namespace
        required: false
        schema:
          default: default
          type: string
      - description: For a table that has no mode yet.
        in: query
        name: mode
        required: false
        schema:
          default: mirror
          enum:
          - mirror
          - log
          type: string
      - description: For a table that does not exist yet.
        in: query
        name: format
        required: false
        schema:
          default: iceberg
          type: string
      requestBody:
        content:
          application/json:
            schema:
              properties:
                correlationId:
                  type:
                  - string
                  - integer
                events:
                  items:
                    properties:
                      after:
                        description: The whole row. An insert and an update need it.
                        type:
                        - object
                        - 'null'
                      before:
                        type:
                        - object
                        - 'null'
                      metadata: {}
                      operation:
                        enum:
                        - INSERT
                        - UPDATE
                        - DELETE
                      rowId:
                        type:
                        - string
                        - integer
                      sequence:
                        minimum: 0
                        type: integer
                      table:
                        type: string
                      timestamp:
                        description: Milliseconds since 1970.
                        type: number
                      unchanged:
                        description: Columns that keep their value.
                        items:
                          type: string
                        type: array
                    required:
                    - sequence
                    - operation
                    - table
                    - rowId
                    type: object
                  type: array
                sequenceNumber:
                  minimum: 0
                  type: integer
                sourceDoId:
                  description: By default, the header X-Client-ID.
                  type: string
                type:
                  enum:
                  - cdc_batch
              required:
              - sequenceNumber
              - events
              type: object
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ack'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Buffer a batch of row changes. It is durable once it is acknowledged, and is applied once.
      tags:
      - cdc
      x-needs: write
  /api/v1/tenants/{tenant}/cdc/dead-letters:
    delete:
      operationId: dead_letters_delete_dead_letters
      parameters:
      - description: Nested levels are joined by U+001F. A request may give a list of levels instead.
        in: query
        name: namespace
        required: true
        schema:
          type: string
      - in: query
        name: table
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DiscardResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete the dead letters of a namespace, or of one of its tables, for good.
      tags:
      - dead_letters
      x-needs: write
    get:
      operationId: dead_letters_list_dead_letters
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - description: Nested levels are joined by U+001F. A request may give a list of levels instead.
        in: query
        name: namespace
        required: false
        schema:
          type: string
      - in: query
        name: table
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeadLetterPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the events that could not be applied, newest first.
      tags:
      - dead_letters
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/cdc/dead-letters/replay:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      description: One whose place in the order was in doubt is applied as the newest change only if `ids` names
        it.
      operationId: dead_letters_replay_dead_letters
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Replay'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReplayResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: 'Put dead letters back into the buffer: all, or those named. One that still does not fit comes back.'
      tags:
      - dead_letters
      x-needs: write
  /api/v1/tenants/{tenant}/cdc/dead-letters/take-backlog:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: dead_letters_take_backlog
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BacklogMove'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BacklogMoveResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Move all that is buffered for a table to the dead letters, which frees its room in the buffer.
      tags:
      - dead_letters
      x-needs: administer
  /api/v1/tenants/{tenant}/cdc/dead-letters/{letter_id}:
    delete:
      operationId: dead_letters_delete_dead_letter
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a dead letter for good.
      tags:
      - dead_letters
      x-needs: write
    get:
      operationId: dead_letters_get_dead_letter
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeadLetter'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a dead letter.
      tags:
      - dead_letters
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: letter_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/cdc/debezium:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: debezium_accept
      parameters:
      - description: Nested levels are joined by U+001F. A request may give a list of levels instead.
        in: query
        name: namespace
        required: false
        schema:
          default: default
          type: string
      - description: For a table that has no mode yet.
        in: query
        name: mode
        required: false
        schema:
          default: mirror
          enum:
          - mirror
          - log
          type: string
      - description: For a table that does not exist yet.
        in: query
        name: format
        required: false
        schema:
          default: iceberg
          type: string
      - description: 'For tables with no primary key: `a,b` for all of them, or `table:a,b` for one. It may be repeated.
          By default, `id`.'
        explode: true
        in: query
        name: key
        required: false
        schema:
          items:
            type: string
          type: array
        style: form
      - description: By default, the connector's `topic.prefix`.
        in: query
        name: source
        required: false
        schema:
          type: string
      - description: The connector's `unavailable.value.placeholder`.
        in: query
        name: placeholder
        required: false
        schema:
          default: __debezium_unavailable_value
          maxLength: 255
          minLength: 1
          type: string
      - description: '`nest` gives each MySQL database, and each Postgres schema but `public`, a namespace of its
          own. `merge` lets them share a table even if it has a primary key.'
        in: query
        name: schemas
        required: false
        schema:
          enum:
          - merge
          - nest
          type: string
      - description: '`partial` keeps the rows that a later snapshot lacks, for snapshots that are filtered.'
        in: query
        name: snapshots
        required: false
        schema:
          default: whole
          enum:
          - whole
          - partial
          type: string
      - description: A change that would lose a large value, or may, is a dead letter, or stores a null.
        in: query
        name: lost_values
        required: false
        schema:
          default: refuse
          enum:
          - refuse
          - 'null'
          type: string
      requestBody:
        content:
          application/json:
            schema:
              type:
              - object
              - array
              - 'null'
        description: One of Debezium's JSON envelopes or an array of them, with or without `schema`.
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DebeziumReceipt'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Take in Debezium's change events. They are stored durably before the answer, and reach the tables
        later.
      tags:
      - debezium
      x-needs: write
  /api/v1/tenants/{tenant}/cdc/settings:
    get:
      operationId: cdc_get_settings
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FlushSettings'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get the settings that the tenant's tables are flushed with.
      tags:
      - cdc
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: cdc_put_settings
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FlushOverrides'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FlushSettings'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Override the server's flush settings. One that is left out goes back to the server's.
      tags:
      - cdc
      x-needs: administer
  /api/v1/tenants/{tenant}/cdc/sources:
    get:
      operationId: cdc_list_sources
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SourcePage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the sources that have connected or sent changes.
      tags:
      - cdc
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/cdc/sources/{source}:
    delete:
      operationId: cdc_delete_source
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Reset a source and take it off the list. Its rows and its buffered events stay.
      tags:
      - cdc
      x-needs: write
    get:
      operationId: cdc_get_source
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Source'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a source.
      tags:
      - cdc
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/cdc/sources/{source}/reset:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: source
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: cdc_reset_source
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Source'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Let a source start its numbering again. All that it sends from now on is newer than what it has sent.
      tags:
      - cdc
      x-needs: write
  /api/v1/tenants/{tenant}/clone:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: transfer_clone
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Clone'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CloneResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Make a new tenant of this one's tables and views at one moment, in files of its own and with no principals.
      tags:
      - transfer
      x-needs: provision
  /api/v1/tenants/{tenant}/dropped:
    get:
      operationId: dropped_list_entries
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DroppedEntryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a tenant's dropped tables and views.
      tags:
      - dropped
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/dropped/{id}:
    delete:
      operationId: dropped_purge_entry
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: False forgets it and leaves its files.
        in: query
        name: purge
        required: false
        schema:
          default: true
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PurgeResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a dropped table's files now, for good.
      tags:
      - dropped
      x-needs: administer
    get:
      operationId: dropped_get_entry
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DroppedEntry'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a dropped table or view.
      tags:
      - dropped
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/dropped/{id}/restore:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: id
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: dropped_restore_entry
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/EntryRestoration'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TableSummary'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Bring back a table or view with its history and grants, after checking that its files are there.
      tags:
      - dropped
      x-needs: administer
  /api/v1/tenants/{tenant}/erase:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: erasure_erase
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ErasureRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Erase the matching rows from tables, their history and the catalog's copies. It needs the role admin.
      tags:
      - erasure
      x-needs: write
  /api/v1/tenants/{tenant}/erasures:
    get:
      operationId: erasure_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErasurePage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the receipts, newest first.
      tags:
      - erasure
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/erasures/{erasure_id}:
    get:
      operationId: erasure_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a receipt.
      tags:
      - erasure
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: erasure_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/events:
    get:
      operationId: events_read
      parameters:
      - description: From an earlier answer, or `latest`. With none, from the first event.
        in: query
        name: cursor
        required: false
        schema:
          type: string
      - description: Such as `table.commit,tenant.*`.
        explode: false
        in: query
        name: types
        required: false
        schema:
          items:
            type: string
          maxItems: 100
          minItems: 1
          type: array
        style: form
      - description: Seconds to wait for an event, if there is none yet.
        in: query
        name: wait
        required: false
        schema:
          default: 0.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EventPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Read a tenant's events, oldest first.
      tags:
      - events
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/export:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: transfer_export
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Export'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExportResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Write the tenant's rows at one moment to files, with a manifest. It needs the role admin.
      tags:
      - transfer
      x-needs: read
  /api/v1/tenants/{tenant}/exports/{export_id}/files/{file}:
    get:
      operationId: transfer_download
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                type: string
          description: The file.
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Download a file of an export that has no `location`, by the manifest's `id` and the end of the file's
        `path`.
      tags:
      - transfer
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: export_id
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: file
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/jobs:
    get:
      operationId: jobs_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - in: query
        name: state
        required: false
        schema:
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List jobs, newest first.
      tags:
      - jobs
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/jobs/{job_id}:
    delete:
      operationId: jobs_cancel
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Cancel a job. Its `error` says what it leaves. One that has finished stays as it ended.
      tags:
      - jobs
      x-needs: describe
    get:
      operationId: jobs_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a job's state and progress.
      tags:
      - jobs
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: job_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/jobs/{job_id}/result:
    get:
      operationId: jobs_result
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: '`string` is for browsers.'
        in: query
        name: int64
        required: false
        schema:
          enum:
          - number
          - string
          type: string
      - description: With `,` CSV has decimal commas, and semicolons between its cells.
        in: query
        name: decimal
        required: false
        schema:
          enum:
          - .
          - ','
          type: string
      - description: False leaves CSV text as it is, even if a spreadsheet would run it.
        in: query
        name: escape_formulas
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                anyOf:
                - $ref: '#/components/schemas/QueryResult'
                - $ref: '#/components/schemas/SqlResult'
                - $ref: '#/components/schemas/DescribeResult'
                - $ref: '#/components/schemas/WriteResult'
                - $ref: '#/components/schemas/SchemaChangeResult'
                - $ref: '#/components/schemas/PurgeResult'
                - $ref: '#/components/schemas/FleetResult'
                - $ref: '#/components/schemas/RefreshResult'
                - $ref: '#/components/schemas/CompactionResult'
                - $ref: '#/components/schemas/DeduplicationResult'
                - $ref: '#/components/schemas/VacuumResult'
                - $ref: '#/components/schemas/CheckpointResult'
                - $ref: '#/components/schemas/RolloutResult'
                - $ref: '#/components/schemas/ChangePage'
                - $ref: '#/components/schemas/FlushResult'
                - $ref: '#/components/schemas/SyncResult'
                - $ref: '#/components/schemas/VerifyResult'
                - $ref: '#/components/schemas/ScanResult'
                - $ref: '#/components/schemas/Erasure'
                - $ref: '#/components/schemas/CloneResult'
                - $ref: '#/components/schemas/ExportResult'
            application/vnd.apache.arrow.stream:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Wait for a job, and answer as the call that started it would have.
      tags:
      - jobs
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: job_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/maintenance:
    get:
      operationId: maintenance_policies_get_for_tenant
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantPolicyInForce'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: The policy of the tenant's tables.
      tags:
      - maintenance_policies
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: maintenance_policies_put_for_tenant
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TenantPolicy'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantPolicyInForce'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Replace what the tenant sets. `{}` brings back the defaults.
      tags:
      - maintenance_policies
      x-needs: administer
  /api/v1/tenants/{tenant}/namespaces:
    get:
      operationId: namespaces_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - description: List only the namespaces directly below this one.
        in: query
        name: parent
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamespacePage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List namespaces, at every depth.
      tags:
      - namespaces
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: namespaces_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NamespaceRequest'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Namespace'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a namespace, and any of its parents that are missing.
      tags:
      - namespaces
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}:
    delete:
      operationId: namespaces_drop
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop an empty namespace.
      tags:
      - namespaces
      x-needs: define
    get:
      operationId: namespaces_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Namespace'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a namespace.
      tags:
      - namespaces
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    patch:
      operationId: namespaces_update
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NamespaceChange'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Namespace'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Set and remove a namespace's properties.
      tags:
      - namespaces
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}/register:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: tables_register
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Registration'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Adopt a table that exists in the tenant's storage or allowed locations.
      tags:
      - tables
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables:
    get:
      operationId: tables_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TableSummaryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a namespace's tables.
      tags:
      - tables
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: tables_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TableDefinition'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a table.
      tags:
      - tables
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}:
    delete:
      operationId: tables_drop
      parameters:
      - description: Delete its files too, once it can no longer be restored.
        in: query
        name: purge
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop a table. It can be restored for some days, and its name is free at once.
      tags:
      - tables
      x-needs: define
    get:
      operationId: tables_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a table's definition and size.
      tags:
      - tables
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    patch:
      operationId: tables_update
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TableChange'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Rename or move a table, and change its properties.
      tags:
      - tables
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/changes:
    get:
      operationId: changes_read
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: A snapshot id or a time. With no offset, the current rows come first.
        in: query
        name: after
        required: false
        schema:
          type: string
      - description: From an earlier reply.
        in: query
        name: cursor
        required: false
        schema:
          type: string
      - description: Go on from this consumer's stored cursor, which stays where it is.
        in: query
        name: consumer
        required: false
        schema:
          type: string
      - description: A `next_page_token`, which overrides any other offset.
        in: query
        name: page_token
        required: false
        schema:
          type: string
      - description: 'A snapshot id or a time: the last commit to include. By default, now.'
        in: query
        name: to
        required: false
        schema:
          type: string
      - description: With no change to give, wait for one, for up to `wait` seconds.
        in: query
        name: wait_for_commit
        required: false
        schema:
          default: false
          type: boolean
      - description: Any of `c`, `u`, `d` and `r`, joined by commas. By default, all.
        explode: false
        in: query
        name: operations
        required: false
        schema:
          items:
            enum:
            - c
            - d
            - r
            - u
            type: string
          minItems: 1
          type: array
        style: form
      - in: query
        name: shape
        required: false
        schema:
          default: envelope
          enum:
          - envelope
          - delta
          type: string
      - in: query
        name: page_size
        required: false
        schema:
          default: 1000
          maximum: 10000
          minimum: 1
          type: integer
      - description: '`string` is for browsers.'
        in: query
        name: int64
        required: false
        schema:
          enum:
          - number
          - string
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChangePage'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Read the rows that each commit inserted, updated and deleted, oldest first.
      tags:
      - changes
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/checkpoint:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: maintenance_checkpoint
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Checkpoint'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CheckpointResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: 'Iceberg: merge manifests and trim old metadata files. Delta: write a checkpoint and clean the log.'
      tags:
      - maintenance
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/compact:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: maintenance_compact
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Compaction'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompactionResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Rewrite the files of each partition into fewer, or cluster their rows.
      tags:
      - maintenance
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/consumers:
    get:
      operationId: consumers_list_consumers
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ConsumerPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a table's consumers.
      tags:
      - consumers
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/consumers/{name}:
    delete:
      operationId: consumers_delete
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a consumer.
      tags:
      - consumers
      x-needs: read
    get:
      operationId: consumers_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Consumer'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a consumer's cursor, and whether it can go on from there.
      tags:
      - consumers
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: consumers_put
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ConsumerRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Consumer'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Consumer'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Store a consumer's cursor. Moving one that someone else made takes the right to write the table.
      tags:
      - consumers
      x-needs: read
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/credentials:
    get:
      operationId: tables_credentials
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TableCredentials'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get storage credentials for this table alone, and for the caller's role.
      tags:
      - tables
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/deduplicate:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: maintenance_deduplicate
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Deduplication'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeduplicationResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Keep one row for each key.
      tags:
      - maintenance
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/diff:
    get:
      operationId: history_diff
      parameters:
      - description: A snapshot id or a time.
        in: query
        name: from
        required: true
        schema:
          type: string
      - description: A snapshot id or a time. By default, now.
        in: query
        name: to
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Diff'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Compare the files, row counts and schemas of two points in time.
      tags:
      - history
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/files:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: rows_add_files
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: The branch to write to.
        in: query
        name: ref
        required: false
        schema:
          type: string
      - description: Answer 409 unless the branch is at this snapshot, or `none`.
        in: query
        name: expected_snapshot_id
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Files'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WriteResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Commit Parquet files that already lie in the table's location. Their statistics come from their footers.
      tags:
      - rows
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/health:
    get:
      operationId: maintenance_health
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TableHealth'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Small, delete and missing files, snapshots and manifests, and what to run about them.
      tags:
      - maintenance
      x-needs: read
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/import:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: rows_import_files
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: The branch to write to.
        in: query
        name: ref
        required: false
        schema:
          type: string
      - description: Answer 409 unless the branch is at this snapshot, or `none`.
        in: query
        name: expected_snapshot_id
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Import'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WriteResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Load files or folders from the tenant's allowed locations, in one commit.
      tags:
      - rows
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/maintenance:
    get:
      operationId: maintenance_policies_get_for_table
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TablePolicyInForce'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: The policy that is in force for a table.
      tags:
      - maintenance_policies
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: maintenance_policies_put_for_table
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TablePolicy'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TablePolicyInForce'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Replace what the table overrides. `{}` brings back the tenant's policy.
      tags:
      - maintenance_policies
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/partition-spec:
    get:
      operationId: schemas_get_spec
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PartitionSpec'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get how new files are partitioned.
      tags:
      - schemas
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: schemas_put_spec
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Partitioning'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PartitionSpec'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Change how new files are partitioned. Existing files stay as they are, and are still pruned.
      tags:
      - schemas
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/partition-specs:
    get:
      operationId: schemas_list_specs
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PartitionSpecPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the partition specs that a table has had, newest first.
      tags:
      - schemas
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/plan:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: queries_plan
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlanRequest'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Plan'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the files that can hold matching rows, from metadata alone.
      tags:
      - queries
      x-needs: read
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/query:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      description: '`Accept` chooses the format. JSON stops at 10,000 rows unless there is a `limit`; the others
        are whole.'
      operationId: queries_run
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: '`string` is for browsers.'
        in: query
        name: int64
        required: false
        schema:
          enum:
          - number
          - string
          type: string
      - description: With `,` CSV has decimal commas, and semicolons between its cells.
        in: query
        name: decimal
        required: false
        schema:
          enum:
          - .
          - ','
          type: string
      - description: False leaves CSV text as it is, even if a spreadsheet would run it.
        in: query
        name: escape_formulas
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Query'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QueryResult'
            application/vnd.apache.arrow.stream:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Filter, group and sort a table, now or at a point in time.
      tags:
      - queries
      x-needs: read
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/refs:
    get:
      operationId: history_list_refs
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RefPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a table's branches and tags.
      tags:
      - history
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/refs/{name}:
    delete:
      operationId: history_delete_ref
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a tag or branch. Its snapshots stay.
      tags:
      - history
      x-needs: write
    get:
      operationId: history_get_ref
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ref'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a branch or tag.
      tags:
      - history
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: history_put_ref
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RefRequest'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ref'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create or move a tag or branch, at a point in time or else at the current snapshot.
      tags:
      - history
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/rollback:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      description: Later snapshots stay readable, so a rollback can itself be undone.
      operationId: history_roll_back
      parameters:
      - description: Answer 409 unless the table is at this snapshot.
        in: query
        name: expected_snapshot_id
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rollback'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RollbackResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Make a snapshot current again, with the schema, partitioning and sort order that it had.
      tags:
      - history
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/rollbacks:
    get:
      operationId: history_list_rollbacks
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PastRollbackPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List when an Iceberg table went back to a snapshot, newest first. A Delta table's rollbacks are snapshots.
      tags:
      - history
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/rows:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: rows_upload
      parameters:
      - description: One character, or `tab`.
        in: query
        name: delimiter
        required: false
        schema:
          type: string
      - description: 'The decimal mark: `.` or `,`.'
        in: query
        name: decimal
        required: false
        schema:
          type: string
      - description: A strptime pattern, such as `%d/%m/%Y`.
        in: query
        name: date_format
        required: false
        schema:
          type: string
      - description: Texts that mean null, in text columns too.
        explode: true
        in: query
        name: 'null'
        required: false
        schema:
          items:
            type: string
          type: array
        style: form
      - description: UTF-8 by default.
        in: query
        name: encoding
        required: false
        schema:
          type: string
      - description: The line of a CSV file's header, from 1. Lines above it are left out.
        in: query
        name: header_row
        required: false
        schema:
          type: integer
      - description: Lines to leave out after the header. 0 loads a row that looks like units.
        in: query
        name: skip_rows
        required: false
        schema:
          type: integer
      - description: Lines to leave out at the end. 0 loads a row that looks like a total.
        in: query
        name: skip_last
        required: false
        schema:
          type: integer
      - description: In a workbook. By default the only one with data.
        in: query
        name: sheet
        required: false
        schema:
          type: string
      - description: Whether `12%` is 0.12 or 12.
        in: query
        name: percent
        required: false
        schema:
          enum:
          - fraction
          - number
          type: string
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: The branch to write to.
        in: query
        name: ref
        required: false
        schema:
          type: string
      - description: Answer 409 unless the branch is at this snapshot, or `none`.
        in: query
        name: expected_snapshot_id
        required: false
        schema:
          type: string
      - in: query
        name: mode
        required: false
        schema:
          default: append
          enum:
          - append
          - overwrite
          - upsert
          type: string
      - description: A filter as JSON. An overwrite then replaces only the rows that match.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: Make a missing table from the rows.
        in: query
        name: create
        required: false
        schema:
          default: false
          type: boolean
      - description: The format of a table that `create` makes.
        in: query
        name: format
        required: false
        schema:
          default: iceberg
          type: string
      - description: Add the columns that the table lacks.
        in: query
        name: merge_schema
        required: false
        schema:
          default: false
          type: boolean
      - description: 'Types for new columns, as JSON such as `{"amount": "decimal(12,2)"}`.'
        in: query
        name: types
        required: false
        schema:
          type: string
      - description: Store nothing, and answer with how it would be read.
        in: query
        name: dry_run
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              items:
                type: object
              type: array
          application/vnd.apache.arrow.stream:
            schema:
              type: string
          application/vnd.apache.parquet:
            schema:
              type: string
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet:
            schema:
              type: string
          application/x-ndjson:
            schema:
              type: string
          application/zip:
            schema:
              type: string
          text/csv:
            schema:
              type: string
        description: Rows, gzipped or not.
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Append, overwrite or upsert rows, sent as JSON, NDJSON, CSV, Parquet, Arrow, a workbook or a zip
        of one file.
      tags:
      - rows
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/rows/delete:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: rows_delete
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: The branch to write to.
        in: query
        name: ref
        required: false
        schema:
          type: string
      - description: Answer 409 unless the branch is at this snapshot, or `none`.
        in: query
        name: expected_snapshot_id
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RowDeletion'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WriteResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete the rows that match a filter.
      tags:
      - rows
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/rows/update:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: rows_update
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: The branch to write to.
        in: query
        name: ref
        required: false
        schema:
          type: string
      - description: Answer 409 unless the branch is at this snapshot, or `none`.
        in: query
        name: expected_snapshot_id
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RowUpdate'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WriteResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Set columns in the rows that match a filter.
      tags:
      - rows
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/schema:
    get:
      operationId: schemas_get_current_schema
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SchemaVersion'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a table's current schema.
      tags:
      - schemas
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    patch:
      operationId: schemas_change_schema
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SchemaChange'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SchemaChangeResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Add, rename, retype or drop columns. A breaking change without `migrate` is 409.
      tags:
      - schemas
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/schemas:
    get:
      operationId: schemas_list_schemas
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SchemaHistoryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the schemas that a table has had, newest first.
      tags:
      - schemas
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/schemas/{schema_id}:
    get:
      operationId: schemas_get_schema
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SchemaVersion'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get one of a table's schemas.
      tags:
      - schemas
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: schema_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/snapshots:
    get:
      operationId: history_list_snapshots
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      - description: List only the snapshot that was current then.
        in: query
        name: as_of
        required: false
        schema:
          format: date-time
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SnapshotPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a table's snapshots, newest first.
      tags:
      - history
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/snapshots/{snapshot_id}:
    get:
      operationId: history_get_snapshot
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Snapshot'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a snapshot.
      tags:
      - history
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: snapshot_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}/vacuum:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: maintenance_vacuum
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Vacuum'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VacuumResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Expire old snapshots, and delete the files that nothing needs.
      tags:
      - maintenance
      x-needs: write
  /api/v1/tenants/{tenant}/namespaces/{namespace}/views:
    get:
      operationId: views_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ViewSummaryPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a namespace's views.
      tags:
      - views
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: views_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ViewDefinition'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/View'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a view. A worker checks its query, and finds its columns.
      tags:
      - views
      x-needs: define
  /api/v1/tenants/{tenant}/namespaces/{namespace}/views/{view}:
    delete:
      operationId: views_drop
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop a view. It can be restored for some days.
      tags:
      - views
      x-needs: define
    get:
      operationId: views_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/View'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a view's query and columns.
      tags:
      - views
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: view
      required: true
      schema:
        minLength: 1
        type: string
    patch:
      operationId: views_rename
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ViewChange'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/View'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Rename or move a view. It goes on reading the same tables.
      tags:
      - views
      x-needs: define
    put:
      operationId: views_put
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ViewQuery'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/View'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/View'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a view (201), or replace its query (200).
      tags:
      - views
      x-needs: define
  /api/v1/tenants/{tenant}/principals:
    get:
      operationId: principals_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PrincipalPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List principals.
      tags:
      - principals
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: principals_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PrincipalRequest'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Credential'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a principal, and show its secret once.
      tags:
      - principals
      x-needs: administer
  /api/v1/tenants/{tenant}/principals/{name}:
    delete:
      operationId: principals_delete
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a principal, with its tokens and grants.
      tags:
      - principals
      x-needs: administer
    get:
      operationId: principals_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Principal'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a principal.
      tags:
      - principals
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    patch:
      operationId: principals_set_role
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Role'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Principal'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Change a principal's role, from its next request on.
      tags:
      - principals
      x-needs: administer
  /api/v1/tenants/{tenant}/principals/{name}/grants:
    get:
      operationId: principals_list_grants
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GrantPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a principal's grants.
      tags:
      - grants
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: principals_grant
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Grant'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Grant'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Grant'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Grant a role on a namespace or a table (201), or replace the grant that is there (200).
      tags:
      - grants
      x-needs: administer
  /api/v1/tenants/{tenant}/principals/{name}/grants/{grant_id}:
    delete:
      operationId: principals_revoke
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Take a grant away, from the principal's next request on.
      tags:
      - grants
      x-needs: administer
    get:
      operationId: principals_get_grant
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Grant'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a grant.
      tags:
      - grants
      x-needs: administer
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: grant_id
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/tenants/{tenant}/principals/{name}/rotate:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: name
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: principals_rotate
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rotation'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Credential'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Replace a principal's secret. The old one, and its tokens, end when the grace does.
      tags:
      - principals
      x-needs: administer
  /api/v1/tenants/{tenant}/restore:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      description: A table that cannot join in is named, and makes the call a 409 unless it has `allow_partial`.
      operationId: restore_restore
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TenantRestore'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantRestoreResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Put all of a tenant's Iceberg tables back to one moment, in one transaction. It needs the role admin.
      tags:
      - restore
      x-needs: write
  /api/v1/tenants/{tenant}/sql:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      description: '`Accept` chooses the format. JSON stops at 10,000 rows unless there is a `LIMIT`.'
      operationId: sql_run
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: '`string` is for browsers.'
        in: query
        name: int64
        required: false
        schema:
          enum:
          - number
          - string
          type: string
      - description: With `,` CSV has decimal commas, and semicolons between its cells.
        in: query
        name: decimal
        required: false
        schema:
          enum:
          - .
          - ','
          type: string
      - description: False leaves CSV text as it is, even if a spreadsheet would run it.
        in: query
        name: escape_formulas
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Sql'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SqlResult'
            application/vnd.apache.arrow.stream:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Run one read-only query over the tenant's tables and views.
      tags:
      - sql
      x-needs: read
  /api/v1/tenants/{tenant}/tokens:
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: principals_issue_token
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BrowserTokenRequest'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BrowserToken'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Make a token for a browser, which can only query the tables that it lists.
      tags:
      - grants
      x-needs: read
  /api/v1/tenants/{tenant}/usage:
    get:
      operationId: tenants_usage
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UsageReport'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a tenant's usage and request rate, beside its quota.
      tags:
      - tenants
      x-needs: describe
    parameters:
    - in: path
      name: tenant
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/webhooks:
    get:
      operationId: webhooks_list_all
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List webhooks.
      tags:
      - webhooks
      x-needs: operate
  /api/v1/webhooks/{webhook}:
    delete:
      operationId: webhooks_delete
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Delete a webhook, with its pending events and its history.
      tags:
      - webhooks
      x-needs: operate
    get:
      operationId: webhooks_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a webhook, and how it is doing.
      tags:
      - webhooks
      x-needs: operate
    parameters:
    - in: path
      name: webhook
      required: true
      schema:
        minLength: 1
        type: string
    put:
      operationId: webhooks_put
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: OK
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: Created
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a webhook and show its signing secret once (201), or replace its settings (200).
      tags:
      - webhooks
      x-needs: operate
  /api/v1/webhooks/{webhook}/deliveries:
    get:
      operationId: webhooks_list_deliveries
      parameters:
      - in: query
        name: page_size
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - in: query
        name: page_token
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AttemptPage'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a webhook's attempts, newest first.
      tags:
      - webhooks
      x-needs: operate
    parameters:
    - in: path
      name: webhook
      required: true
      schema:
        minLength: 1
        type: string
  /api/v1/webhooks/{webhook}/retry:
    parameters:
    - in: path
      name: webhook
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: webhooks_retry
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Try the pending events now, without waiting for their backoff.
      tags:
      - webhooks
      x-needs: operate
  /api/v1/webhooks/{webhook}/rotate:
    parameters:
    - in: path
      name: webhook
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: webhooks_rotate
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rotation'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Replace the signing secret. Until the grace ends, the old one signs too.
      tags:
      - webhooks
      x-needs: operate
  /flush:
    post:
      operationId: buffer_flush
      parameters:
      - description: Seconds to wait before answering 202.
        in: query
        name: wait
        required: false
        schema:
          default: 30.0
          maximum: 600.0
          minimum: 0.0
          type: number
      - description: For a credential that spans tenants. By default, the token's own.
        in: query
        name: tenant
        required: false
        schema:
          type: string
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FlushResult'
          description: OK
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: Accepted
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Write all that a tenant has buffered to its tables.
      tags:
      - buffer
      x-needs: authenticated
  /health:
    get:
      description: Only a database that does not answer makes it 503. With any other fault, a full disk too, the
        API can still read.
      operationId: operations_health
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
          description: OK
        '503':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
          description: Service Unavailable
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      security: []
      summary: Check the database, the storage and the worker.
      tags:
      - operations
      x-needs: open
  /metrics:
    get:
      operationId: operations_metrics
      responses:
        '200':
          content:
            text/plain:
              schema:
                type: string
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Metrics in Prometheus's text format.
      tags:
      - operations
      x-needs: monitor
  /openapi.yaml:
    get:
      operationId: operations_openapi
      responses:
        '200':
          content:
            application/yaml:
              schema:
                type: string
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      security: []
      summary: This document.
      tags:
      - operations
      x-needs: open
  /status:
    get:
      operationId: buffer_status
      parameters:
      - description: For a credential that spans tenants. By default, the token's own.
        in: query
        name: tenant
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CaptureStatus'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Show a tenant's buffer, sources and duplicates.
      tags:
      - buffer
      x-needs: authenticated
  /v1/config:
    get:
      operationId: iceberg_config_get
      parameters:
      - description: A tenant's name, or `fleet` to read them all. By default, the token's own tenant.
        in: query
        name: warehouse
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergConfig'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Find a warehouse's prefix, and the routes that it serves.
      tags:
      - iceberg_config
      x-needs: authenticated
  /v1/oauth/tokens:
    post:
      description: The id and secret come in the form or as HTTP Basic.
      operationId: iceberg_tokens_issue
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              $ref: '#/components/schemas/TokenRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Token'
          description: OK
        '400':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OAuthError'
          description: Bad Request
        '401':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OAuthError'
          description: Unauthorized
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      security: []
      summary: Get a short-lived token for a client's id and secret, or for a token that has not expired.
      tags:
      - iceberg_tokens
      x-needs: open
  /v1/{prefix}/namespaces:
    get:
      operationId: iceberg_namespaces_list_all
      parameters:
      - in: query
        name: pageToken
        required: false
        schema:
          type: string
      - in: query
        name: pageSize
        required: false
        schema:
          minimum: 1
          type: integer
      - in: query
        name: parent
        required: false
        schema:
          default: ''
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergNamespaces'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List the namespaces at the top, or directly below a parent.
      tags:
      - iceberg_namespaces
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_namespaces_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergNamespace'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergNamespace'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a namespace, and any of its parents that are missing.
      tags:
      - iceberg_namespaces
      x-needs: define
  /v1/{prefix}/namespaces/{namespace}:
    delete:
      operationId: iceberg_namespaces_drop
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop an empty namespace.
      tags:
      - iceberg_namespaces
      x-needs: define
    get:
      operationId: iceberg_namespaces_get
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergNamespace'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Load a namespace's properties.
      tags:
      - iceberg_namespaces
      x-needs: describe
    head:
      operationId: iceberg_namespaces_exists
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Check that a namespace exists.
      tags:
      - iceberg_namespaces
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
  /v1/{prefix}/namespaces/{namespace}/functions:
    get:
      operationId: iceberg_functions_list_all
      parameters:
      - in: query
        name: pageToken
        required: false
        schema:
          type: string
      - in: query
        name: pageSize
        required: false
        schema:
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergIdentifiers'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a namespace's functions. There are none.
      tags:
      - iceberg_functions
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
  /v1/{prefix}/namespaces/{namespace}/functions/{function}:
    get:
      operationId: iceberg_functions_load
      responses:
        '200':
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Load a function. It is always a 404, by which an engine knows to look elsewhere.
      tags:
      - iceberg_functions
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: function
      required: true
      schema:
        minLength: 1
        type: string
  /v1/{prefix}/namespaces/{namespace}/properties:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_namespaces_change_properties
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergPropertyUpdate'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergPropertyChange'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Set and remove a namespace's properties.
      tags:
      - iceberg_namespaces
      x-needs: define
  /v1/{prefix}/namespaces/{namespace}/register:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_register
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergRegister'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Adopt a table from its metadata file.
      tags:
      - iceberg_tables
      x-needs: write
  /v1/{prefix}/namespaces/{namespace}/register-view:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_views_register
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergRegister'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Adopt a view from its metadata file.
      tags:
      - iceberg_views
      x-needs: write
  /v1/{prefix}/namespaces/{namespace}/tables:
    get:
      operationId: iceberg_tables_list_all
      parameters:
      - in: query
        name: pageToken
        required: false
        schema:
          type: string
      - in: query
        name: pageSize
        required: false
        schema:
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergIdentifiers'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a namespace's tables. Its Delta tables can only be read.
      tags:
      - iceberg_tables
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergCreateTable'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a table, or stage one that a later commit creates.
      tags:
      - iceberg_tables
      x-needs: write
  /v1/{prefix}/namespaces/{namespace}/tables/{table}:
    delete:
      operationId: iceberg_tables_drop
      parameters:
      - in: query
        name: purgeRequested
        required: false
        schema:
          default: false
          type: boolean
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop a table. It can be restored for some days, and only then is it purged.
      tags:
      - iceberg_tables
      x-needs: define
    get:
      operationId: iceberg_tables_load
      parameters:
      - in: query
        name: snapshots
        schema:
          enum:
          - all
          - refs
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '304':
          description: The table and its credentials are as `If-None-Match` has them.
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Load a table, with access to its files. Honours `If-None-Match`.
      tags:
      - iceberg_tables
      x-needs: read
    head:
      operationId: iceberg_tables_exists
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Check that a table exists.
      tags:
      - iceberg_tables
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_commit
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergCommit'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Commit updates to a table. A 4xx means that nothing was stored; after a 5xx, keep your files.
      tags:
      - iceberg_tables
      x-needs: write
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials:
    get:
      operationId: iceberg_storage_refresh
      parameters:
      - description: From the table's `config`. It finds a table that is staged, or has been renamed.
        in: query
        name: table-id
        required: false
        schema:
          pattern: ^[0-9a-f]{32}$
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergCredentials'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get fresh storage credentials for a table.
      tags:
      - iceberg_storage
      x-needs: read
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/metrics:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_report
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergReport'
        required: true
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Take an engine's report of a scan or a commit. Its counters go to the log.
      tags:
      - iceberg_tables
      x-needs: read
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_planning_plan
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergScan'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergPlan'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Plan a scan. It always completes at once; past 10,000 files, `plan-tasks` fetch the rest.
      tags:
      - iceberg_planning
      x-needs: read
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan/{plan_id}:
    delete:
      operationId: iceberg_planning_cancel_plan
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Say that a plan is no longer needed. A plan holds nothing on the server, so there is nothing to free.
      tags:
      - iceberg_planning
      x-needs: read
    get:
      operationId: iceberg_planning_fetch_plan
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergPlan'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get a plan's result again.
      tags:
      - iceberg_planning
      x-needs: read
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: plan_id
      required: true
      schema:
        minLength: 1
        type: string
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/sign:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_storage_sign
      parameters:
      - description: From the table's `config`. It finds a table that is staged, or has been renamed.
        in: query
        name: table-id
        required: false
        schema:
          pattern: ^[0-9a-f]{32}$
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergSignRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergSignature'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Sign one S3 request that stays inside the table.
      tags:
      - iceberg_storage
      x-needs: read
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/tasks:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_planning_fetch_tasks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergPlanTask'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergTasks'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Get the files of one of a plan's `plan-tasks`.
      tags:
      - iceberg_planning
      x-needs: read
  /v1/{prefix}/namespaces/{namespace}/tables/{table}/unregister:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: table
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_unregister
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Forget a table and leave its files, for another catalog to register.
      tags:
      - iceberg_tables
      x-needs: write
  /v1/{prefix}/namespaces/{namespace}/views:
    get:
      operationId: iceberg_views_list_all
      parameters:
      - in: query
        name: pageToken
        required: false
        schema:
          type: string
      - in: query
        name: pageSize
        required: false
        schema:
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergIdentifiers'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: List a namespace's views.
      tags:
      - iceberg_views
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_views_create
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergCreateView'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Create a view.
      tags:
      - iceberg_views
      x-needs: write
  /v1/{prefix}/namespaces/{namespace}/views/{view}:
    delete:
      operationId: iceberg_views_drop
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Drop a view. It can be restored for some days.
      tags:
      - iceberg_views
      x-needs: define
    get:
      operationId: iceberg_views_load
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Load a view.
      tags:
      - iceberg_views
      x-needs: read
    head:
      operationId: iceberg_views_exists
      responses:
        '204':
          description: No Content
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Check that a view exists.
      tags:
      - iceberg_views
      x-needs: describe
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: namespace
      required: true
      schema:
        minLength: 1
        type: string
    - in: path
      name: view
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_views_commit
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergCommit'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IcebergLoadResult'
          description: OK
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Commit updates to a view.
      tags:
      - iceberg_views
      x-needs: write
  /v1/{prefix}/tables/rename:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_rename
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergRename'
        required: true
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Rename a table, or move it to another namespace. Its files stay where they are.
      tags:
      - iceberg_tables
      x-needs: define
  /v1/{prefix}/transactions/commit:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_tables_commit_transaction
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergTransaction'
        required: true
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Commit to several tables, all or nothing.
      tags:
      - iceberg_tables
      x-needs: write
  /v1/{prefix}/views/rename:
    parameters:
    - in: path
      name: prefix
      required: true
      schema:
        minLength: 1
        type: string
    post:
      operationId: iceberg_views_rename
      parameters:
      - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/IcebergRename'
        required: true
      responses:
        '204':
          description: No Content
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Rename a view, or move it to another namespace.
      tags:
      - iceberg_views
      x-needs: define
  /ws:
    get:
      operationId: sockets_open_socket
      parameters:
      - description: For a credential that spans tenants. By default, the token's own.
        in: query
        name: tenant
        required: false
        schema:
          type: string
      - description: Nested levels are joined by U+001F. A request may give a list of levels instead.
        in: query
        name: namespace
        required: false
        schema:
          default: default
          type: string
      - description: For a table that has no mode yet.
        in: query
        name: mode
        required: false
        schema:
          default: mirror
          enum:
          - mirror
          - log
          type: string
      - description: For a table that does not exist yet.
        in: query
        name: format
        required: false
        schema:
          default: iceberg
          type: string
      responses:
        '101':
          description: Switching Protocols
        '400':
          $ref: '#/components/responses/BAD_REQUEST'
        default:
          $ref: '#/components/responses/DEFAULT_ERROR'
      summary: Send row changes over a WebSocket, in the DoLake protocol.
      tags:
      - sockets
      x-needs: authenticated
security:
- bearer: []
servers:
- url: .
tags:
- description: Health, metrics and this document
  name: operations
- description: A tenant is one Iceberg warehouse
  name: tenants
- description: Credentials and roles
  name: principals
- description: Grants, restrictions, and tokens for browsers
  name: grants
- description: Namespaces, which may nest
  name: namespaces
- description: Tables
  name: tables
- description: Schema and partition evolution
  name: schemas
- description: Snapshots, diffs, rollback, tags and branches
  name: history
- description: Writes, each a Spark job that is all or nothing
  name: rows
- description: Queries and file pruning
  name: queries
- description: What runs on the workers
  name: jobs
- description: Undrop
  name: dropped
- description: Who changed or read what, and who was refused
  name: audit
- description: Queries in SQL
  name: sql
- description: Views
  name: views
- description: The change feed
  name: changes
- description: Stored offsets in the change feed
  name: consumers
- description: What has happened, in order, by a cursor
  name: events
- description: Events, sent to your endpoints
  name: webhooks
- description: Compaction, deduplication, vacuum and health
  name: maintenance
- description: What maintenance runs without being asked
  name: maintenance_policies
- description: The namespaces and tables that many tenants share
  name: templates
- description: Brings tenants up to their template
  name: rollouts
- description: A whole tenant, back to one moment
  name: restore
- description: A whole tenant, cloned or exported
  name: transfer
- description: Erasing one person, with a receipt
  name: erasure
- description: Queries across tenants
  name: fleet
- description: Row changes over a WebSocket
  name: sockets
- description: The state of change capture, and flushing
  name: buffer
- description: Row changes from a tenant's databases
  name: cdc
- description: Captured events that could not be applied
  name: dead_letters
- description: Change capture from Debezium
  name: debezium
- description: Databases whose tables are mirrored in tenants
  name: sources
- description: Waiting for a source, checking it and mending it
  name: source_calls
- description: Change capture from Debezium, for many tenants
  name: routed_debezium
- description: 'Iceberg REST: configuration'
  name: iceberg_config
- description: OAuth 2 tokens
  name: iceberg_tokens
- description: 'Iceberg REST: namespaces'
  name: iceberg_namespaces
- description: 'Iceberg REST: tables'
  name: iceberg_tables
- description: 'Iceberg REST: storage access'
  name: iceberg_storage
- description: 'Iceberg REST: scan planning'
  name: iceberg_planning
- description: 'Iceberg REST: views'
  name: iceberg_views
- description: 'Iceberg REST: functions'
  name: iceberg_functions
