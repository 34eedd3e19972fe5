"""The store's format. To change it, append a migration; never edit a released one."""


def _rename_key(table: str, column: str, old: str, new: str) -> str:
    """In JSON, a string's own quotation marks are escaped, so this text can only be the key."""
    renamed = f"""replace(CAST({column} AS TEXT), '"{old}":', '"{new}":')"""
    return f"UPDATE {table} SET {column} = CAST({renamed} AS BLOB)"


MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID",
        """CREATE TABLE handled (
            message_id TEXT PRIMARY KEY,
            sent_at INTEGER NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        ) WITHOUT ROWID""",
        """CREATE TABLE inbox (
            seq INTEGER PRIMARY KEY,
            message_id TEXT NOT NULL UNIQUE,
            chat_id TEXT NOT NULL,
            state TEXT NOT NULL,
            job TEXT,
            command TEXT,
            message BLOB NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        )""",
        "CREATE INDEX inbox_by_chat ON inbox (chat_id, state)",
        "CREATE TABLE sessions (chat_id TEXT PRIMARY KEY, session BLOB NOT NULL) WITHOUT ROWID",
        """CREATE TABLE transcript (
            seq INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            entry TEXT NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        )""",
        "CREATE INDEX transcript_by_chat ON transcript (chat_id)",
        """CREATE TABLE outbox (
            seq INTEGER PRIMARY KEY,
            message_id TEXT NOT NULL UNIQUE,
            letter BLOB NOT NULL
        )""",
        "CREATE TABLE receipts (message_id TEXT PRIMARY KEY, chat_id TEXT NOT NULL)",
        "CREATE TABLE guest_turns (sender_id TEXT NOT NULL, created_at REAL NOT NULL)",
        "CREATE INDEX guest_turns_by_sender ON guest_turns (sender_id, created_at)",
    ),
    ("ALTER TABLE inbox ADD COLUMN origin TEXT NOT NULL DEFAULT 'chat'",),
    (
        "ALTER TABLE transcript ADD COLUMN message_id TEXT",
        "CREATE INDEX transcript_by_message ON transcript (message_id)",
        "ALTER TABLE handled ADD COLUMN is_guests INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX handled_of_guests ON handled (sent_at) WHERE is_guests",
        "CREATE INDEX inbox_by_state ON inbox (state)",
    ),
    (
        """CREATE TABLE earlier_sessions (
            seq INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            session BLOB NOT NULL
        )""",
        "CREATE INDEX earlier_sessions_by_chat ON earlier_sessions (chat_id)",
    ),
    (
        """CREATE TABLE schedules (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            due REAL,
            is_reminder INTEGER NOT NULL,
            plan BLOB NOT NULL
        )""",
        "CREATE INDEX schedules_by_due ON schedules (due)",
    ),
    (
        "ALTER TABLE inbox ADD COLUMN place BLOB",
        "UPDATE inbox SET command = '/' || lower(command) WHERE command IN ('NEW', 'HELP')",
        _rename_key("sessions", "session", "is_steered", "has_named_model"),
        _rename_key("earlier_sessions", "session", "is_steered", "has_named_model"),
        _rename_key("outbox", "letter", "manner", "ordering"),
        _rename_key("outbox", "letter", "receipt", "confirms"),
        """UPDATE outbox SET letter = CAST(replace(
            CAST(letter AS TEXT), '"ordering":"brisk"', '"ordering":"passes stalled"'
        ) AS BLOB)""",
        _rename_key("facts", "value", "news", "notice") + " WHERE name = 'permission_cards'",
        "UPDATE facts SET name = replace(name, 'horizon', 'cutoff')",
        "UPDATE facts SET name = 'for_next_turn' WHERE name = 'news'",
        "CREATE TABLE threads (number INTEGER PRIMARY KEY AUTOINCREMENT, record BLOB NOT NULL)",
        """CREATE TABLE thread_messages (
            message_id TEXT PRIMARY KEY,
            thread TEXT NOT NULL
        ) WITHOUT ROWID""",
        "CREATE INDEX thread_messages_by_thread ON thread_messages (thread)",
    ),
)
