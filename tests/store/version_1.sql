-- A store as commit 14157de wrote it, dumped with sqlite3's iterdump in the middle of a turn.
-- That commit's Rig and Puppet ran against its local hub, with the project "root" (the folder /)
-- saved in the settings. A friend talked to a host without sessions, and a group talked among
-- itself. The owner answered `/approve always`, the hub lost a reply's ack, and two messages and
-- /help queued behind a running turn. Afterwards blobs were spelled as text, and the hub's
-- addresses, ids and tokens became placeholders.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('greeted',CAST('true' AS BLOB));
INSERT INTO "facts" VALUES('groups',CAST('{"${group}":{"muted":false,"mention_only":true,"batch_delay":1}}' AS BLOB));
INSERT INTO "facts" VALUES('horizon',CAST('1798305569911' AS BLOB));
INSERT INTO "facts" VALUES('identity',CAST('{"server":"${server}","socket_url":"${socket_url}","install_id":"${device_id}","device_id":"${device_id}","agent_id":"${agent_id}","user_id":"${user_id}","owner_id":"${owner_id}","owner_chat":"${owner_chat}","access_token":"${access_token}","refresh_token":"${refresh_token}","paired_at":1798305569911,"refreshed_at":0,"refresh_began_at":0}' AS BLOB));
INSERT INTO "facts" VALUES('install_id',CAST('"${device_id}"' AS BLOB));
INSERT INTO "facts" VALUES('last_run',CAST('{"is_stoppable":true,"is_reliable":false}' AS BLOB));
INSERT INTO "facts" VALUES('profile',CAST('{"name":"Claw","behavior":"Be helpful and brief.","locale":""}' AS BLOB));
INSERT INTO "facts" VALUES('settings',CAST('{"model":"","project":"root","progress":"off","language":"","model_host":"","usual_model":"","proven_model":""}' AS BLOB));
CREATE TABLE guest_turns (sender_id TEXT NOT NULL, created_at REAL NOT NULL);
INSERT INTO "guest_turns" VALUES('${friend}',1798305570.0219);
CREATE TABLE handled (
            message_id TEXT PRIMARY KEY,
            sent_at INTEGER NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        ) WITHOUT ROWID;
INSERT INTO "handled" VALUES('msg-01MASNTQ74MBDGYD35KG455RS3',1798305570023,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQAM33F3QE290RT3NPDC',1798305570133,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQAPJ2WRNZ6J3JMSZVGG',1798305570135,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQDQF270FY4M9TAW4RNB',1798305570233,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQDSX4E4KDW5YRS2YGNH',1798305570235,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQH1FJF6M8MKY4J5B56M',1798305570337,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQH1FJF6M8MKY4J5B56N',1798305570338,1798305570);
INSERT INTO "handled" VALUES('msg-01MASNTQH1FJF6M8MKY4J5B56P',1798305570339,1798305570);
CREATE TABLE inbox (
            seq INTEGER PRIMARY KEY,
            message_id TEXT NOT NULL UNIQUE,
            chat_id TEXT NOT NULL,
            state TEXT NOT NULL,
            job TEXT,
            command TEXT,
            message BLOB NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        );
INSERT INTO "inbox" VALUES(1,'msg-01MASNTQAM33F3QE290RT3NPDC','${group}','context','msg-01MASNTQAM33F3QE290RT3NPDC',NULL,CAST('{"id":"msg-01MASNTQAM33F3QE290RT3NPDC","chat_id":"${group}","sender_id":"${friend}","parts":[{"type":"text","text":"lunch is at noon"}],"sent_at":1798305570133,"in_group":true}' AS BLOB),1798305570);
INSERT INTO "inbox" VALUES(2,'msg-01MASNTQDSX4E4KDW5YRS2YGNH','${owner_chat}','running','msg-01MASNTQDSX4E4KDW5YRS2YGNH',NULL,CAST('{"id":"msg-01MASNTQDSX4E4KDW5YRS2YGNH","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"running"}],"sent_at":1798305570235}' AS BLOB),1798305570);
INSERT INTO "inbox" VALUES(3,'msg-01MASNTQH1FJF6M8MKY4J5B56M','${owner_chat}','waiting',NULL,NULL,CAST('{"id":"msg-01MASNTQH1FJF6M8MKY4J5B56M","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"waiting one"}],"sent_at":1798305570337}' AS BLOB),1798305570);
INSERT INTO "inbox" VALUES(4,'msg-01MASNTQH1FJF6M8MKY4J5B56N','${owner_chat}','waiting',NULL,'HELP',CAST('{"id":"msg-01MASNTQH1FJF6M8MKY4J5B56N","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"/help"}],"sent_at":1798305570338}' AS BLOB),1798305570);
INSERT INTO "inbox" VALUES(5,'msg-01MASNTQH1FJF6M8MKY4J5B56P','${owner_chat}','waiting',NULL,NULL,CAST('{"id":"msg-01MASNTQH1FJF6M8MKY4J5B56P","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"waiting two"}],"sent_at":1798305570339}' AS BLOB),1798305570);
CREATE TABLE outbox (
            seq INTEGER PRIMARY KEY,
            message_id TEXT NOT NULL UNIQUE,
            letter BLOB NOT NULL
        );
INSERT INTO "outbox" VALUES(1,'msg-01MASNTQDRD702BGXTX7EEFJE7',CAST('{"message_id":"msg-01MASNTQDRD702BGXTX7EEFJE7","chat_id":"${owner_chat}","reply_id":"msg-01MASNTQDRD702BGXTX7EEFJE6","fragment":{"kind":"text","text":"an unconfirmed reply"}}' AS BLOB));
CREATE TABLE receipts (message_id TEXT PRIMARY KEY, chat_id TEXT NOT NULL);
CREATE TABLE sessions (chat_id TEXT PRIMARY KEY, session BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "sessions" VALUES('${owner_chat}',CAST('{"host":"Puppet","id":"session-1","workdir":"/","briefing":"da4ba01728e36709","notes":[],"approved":["ef9a95072d7ed5807ea1f1f265af6c2409a4e266826ad16344bc5cfe8cd5a4b7"]}' AS BLOB));
INSERT INTO "sessions" VALUES('${friend_chat}',CAST('{"briefing":"f47ac25a2b44f4ef","notes":[]}' AS BLOB));
CREATE TABLE transcript (
            seq INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            entry TEXT NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        );
INSERT INTO "transcript" VALUES(1,'${friend_chat}','{"from": "a guest", "name": "Ann", "text": "my word is quince"}',1798305570);
INSERT INTO "transcript" VALUES(2,'${friend_chat}','{"from": "you", "text": "done"}',1798305570);
CREATE INDEX inbox_by_chat ON inbox (chat_id, state);
CREATE INDEX transcript_by_chat ON transcript (chat_id);
CREATE INDEX guest_turns_by_sender ON guest_turns (sender_id, created_at);
COMMIT;
