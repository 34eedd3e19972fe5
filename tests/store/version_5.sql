-- A store as commit 42ca9bb wrote it, dumped with sqlite3's iterdump in the middle of a turn.
-- That commit's Rig and Puppet ran against its local hub. The owner chose a model and an effort,
-- and a friend had a turn. The owner answered `/approve always`, and allowed a schedule and two
-- tasks, one of which ended; a reminder was planned too. Then the hub lost the acks of an answer,
-- of the confirmation of a group's /new and of the reply to /stop. Two messages, /undo, /help and
-- /new queued behind a running turn. Afterwards blobs were spelled as text, and the workdir and
-- the hub's addresses, ids and tokens became placeholders.
PRAGMA user_version = 5;
BEGIN TRANSACTION;
CREATE TABLE earlier_sessions (
            seq INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            session BLOB NOT NULL
        );
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('folders',CAST('["${workdir}"]' AS BLOB));
INSERT INTO "facts" VALUES('greeted',CAST('true' AS BLOB));
INSERT INTO "facts" VALUES('groups',CAST('{"${group}":{"muted":false,"mention_only":true,"batch_delay":1}}' AS BLOB));
INSERT INTO "facts" VALUES('horizon',CAST('1798580723541' AS BLOB));
INSERT INTO "facts" VALUES('identity',CAST('{"server":"${server}","socket_url":"${socket_url}","install_id":"${install_id}","device_id":"${device_id}","agent_id":"${agent_id}","user_id":"${user_id}","owner_id":"${owner_id}","owner_chat":"${owner_chat}","access_token":"${access_token}","refresh_token":"${refresh_token}","paired_at":1798580723541,"refreshed_at":0,"refresh_began_at":0,"is_superseded":false}' AS BLOB));
INSERT INTO "facts" VALUES('install_id',CAST('"${install_id}"' AS BLOB));
INSERT INTO "facts" VALUES('last_run',CAST('{"is_stoppable":true,"is_reliable":false}' AS BLOB));
INSERT INTO "facts" VALUES('last_snapshot',CAST('{"number":1798580724128287418,"failure":"no_repository","detail":""}' AS BLOB));
INSERT INTO "facts" VALUES('news',CAST('["A background task is over: {\"id\": 2, \"name\": \"build\", \"folder\": \"${workdir}\", \"state\": \"exit code 3\"}"]' AS BLOB));
INSERT INTO "facts" VALUES('profile',CAST('{"name":"Claw","behavior":"Be helpful and brief.","locale":""}' AS BLOB));
INSERT INTO "facts" VALUES('settings',CAST('{"model":"big","effort":"high","project":"","progress":"","language":"","follow_ups":"","model_host":"Puppet","usual_model":"","proven_model":"big"}' AS BLOB));
INSERT INTO "facts" VALUES('tasks',CAST('[{"id":1,"name":"server","began":1798580723.861937,"job":"msg-01MB1W7R1T0ADBRHZFDWTKD5VN","chain":"msg-01MB1W7R1T0ADBRHZFDWTKD5VN","ending":"","folder":"${workdir}"},{"id":2,"name":"build","began":1798580723.9562228,"job":"msg-01MB1W7R1T0ADBRHZFDWTKD5VN","chain":"msg-01MB1W7R1T0ADBRHZFDWTKD5VN","ending":"exit code 3","folder":"${workdir}"}]' AS BLOB));
INSERT INTO "facts" VALUES('usage',CAST('{"host":"Puppet","session":"owners-session","asked_model":"big","model":"big-1","usage":{"tokens":null,"most_tokens":null,"cost":null,"limit_used":null,"limit_resets_at":null}}' AS BLOB));
CREATE TABLE guest_turns (sender_id TEXT NOT NULL, created_at REAL NOT NULL);
INSERT INTO "guest_turns" VALUES('${friend}',1.79858072372287893297e+09);
CREATE TABLE handled (
            message_id TEXT PRIMARY KEY,
            sent_at INTEGER NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        , is_guests INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "handled" VALUES('msg-01MB1W7QZWS9T4AQTFS9RSH56P',1798580723711,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7QZY2502PZFBJ2SBTNN8',1798580723714,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R08D0V2XTEDSSDZTPMA',1798580723721,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R0A0SR871EFP1SG3KDC',1798580723724,1798580723,1);
INSERT INTO "handled" VALUES('msg-01MB1W7R1T0ADBRHZFDWTKD5VN',1798580723772,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R2HYMHV2TYFXRZ25J1R',1798580723795,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R2JW0NKWF73FY7DERGS',1798580723796,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R34FVBDTC13XW4DYQ6W',1798580723814,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R383CCK6BTKA8XMK2V8',1798580723816,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R3MQMC7GCGQ4KD8897C',1798580723830,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R3PTVRH48V2TFFJZDYZ',1798580723831,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R3Q6PC91WJFT4WCTZ73',1798580723836,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R4NSSDR8VKRQ5NA93EZ',1798580723862,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R62SC5DKP6JT463M6Y2',1798580723906,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R6TVYP07NW5SP2YE0HN',1798580723932,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7R80CQWE6HNWGGC8H0F3',1798580723968,1798580723,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RBCCVHT8QK253DYYJPP',1798580724077,1798580724,1);
INSERT INTO "handled" VALUES('msg-01MB1W7RBYXN8106CXGP9CME2A',1798580724094,1798580724,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RCQN5R4DD0TMY14M826',1798580724119,1798580724,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RDDECJCFNM4GD8R4TWZ',1798580724141,1798580724,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RDDECJCFNM4GD8R4TX0',1798580724142,1798580724,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RDDECJCFNM4GD8R4TX1',1798580724143,1798580724,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RDDECJCFNM4GD8R4TX2',1798580724144,1798580724,0);
INSERT INTO "handled" VALUES('msg-01MB1W7RDDECJCFNM4GD8R4TX3',1798580724145,1798580724,0);
CREATE TABLE inbox (
            seq INTEGER PRIMARY KEY,
            message_id TEXT NOT NULL UNIQUE,
            chat_id TEXT NOT NULL,
            state TEXT NOT NULL,
            job TEXT,
            command TEXT,
            message BLOB NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        , origin TEXT NOT NULL DEFAULT 'chat');
INSERT INTO "inbox" VALUES(1,'msg-01MB1W7RCQN5R4DD0TMY14M826','${owner_chat}','running','msg-01MB1W7RCQN5R4DD0TMY14M826',NULL,CAST('{"id":"msg-01MB1W7RCQN5R4DD0TMY14M826","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"a long job"}],"sent_at":1798580724119}' AS BLOB),1798580724,'chat');
INSERT INTO "inbox" VALUES(2,'msg-01MB1W7RDDECJCFNM4GD8R4TWZ','${owner_chat}','waiting','msg-01MB1W7RDDECJCFNM4GD8R4TWZ',NULL,CAST('{"id":"msg-01MB1W7RDDECJCFNM4GD8R4TWZ","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"waiting one"}],"sent_at":1798580724141}' AS BLOB),1798580724,'chat');
INSERT INTO "inbox" VALUES(3,'msg-01MB1W7RDDECJCFNM4GD8R4TX0','${owner_chat}','waiting','msg-01MB1W7RDDECJCFNM4GD8R4TX0','/undo',CAST('{"id":"msg-01MB1W7RDDECJCFNM4GD8R4TX0","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"/undo"}],"sent_at":1798580724142}' AS BLOB),1798580724,'chat');
INSERT INTO "inbox" VALUES(4,'msg-01MB1W7RDDECJCFNM4GD8R4TX1','${owner_chat}','waiting','msg-01MB1W7RDDECJCFNM4GD8R4TX1','HELP',CAST('{"id":"msg-01MB1W7RDDECJCFNM4GD8R4TX1","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"/help"}],"sent_at":1798580724143}' AS BLOB),1798580724,'chat');
INSERT INTO "inbox" VALUES(5,'msg-01MB1W7RDDECJCFNM4GD8R4TX2','${owner_chat}','waiting','msg-01MB1W7RDDECJCFNM4GD8R4TX2','NEW',CAST('{"id":"msg-01MB1W7RDDECJCFNM4GD8R4TX2","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"/new"}],"sent_at":1798580724144}' AS BLOB),1798580724,'chat');
INSERT INTO "inbox" VALUES(6,'msg-01MB1W7RDDECJCFNM4GD8R4TX3','${owner_chat}','waiting','msg-01MB1W7RDDECJCFNM4GD8R4TX3',NULL,CAST('{"id":"msg-01MB1W7RDDECJCFNM4GD8R4TX3","chat_id":"${owner_chat}","sender_id":"${owner_id}","parts":[{"type":"text","text":"waiting two"}],"sent_at":1798580724145}' AS BLOB),1798580724,'chat');
CREATE TABLE outbox (
            seq INTEGER PRIMARY KEY,
            message_id TEXT NOT NULL UNIQUE,
            letter BLOB NOT NULL
        );
INSERT INTO "outbox" VALUES(1,'msg-01MB1W7RB4PPA3NJQMVB4F760R',CAST('{"message_id":"msg-01MB1W7RB4PPA3NJQMVB4F760R","chat_id":"${owner_chat}","reply_id":"msg-01MB1W7RB4PPA3NJQMVB4F760Q","fragment":{"kind":"text","text":"an unconfirmed reply"}}' AS BLOB));
INSERT INTO "outbox" VALUES(2,'msg-01MB1W7RBXGJ0NZ1ENECABVAWV',CAST('{"message_id":"msg-01MB1W7RBXGJ0NZ1ENECABVAWV","chat_id":"${owner_chat}","reply_id":"msg-01MB1W7RBXGJ0NZ1ENECABVAWT","fragment":{"kind":"text","text":"In the group `Team` I am starting a new conversation. What I have written down is kept."},"manner":"brisk","receipt":{"message_id":"msg-01MB1W7RBCCVHT8QK253DYYJPP","chat_id":"${group}"}}' AS BLOB));
INSERT INTO "outbox" VALUES(3,'msg-01MB1W7RCEPDMWJY16VXKS8Y6X',CAST('{"message_id":"msg-01MB1W7RCEPDMWJY16VXKS8Y6X","chat_id":"${owner_chat}","reply_id":"msg-01MB1W7RCEPDMWJY16VXKS8Y6W","fragment":{"kind":"text","text":"Nothing is running. Still at work in the background: 1. /tasks lists them."},"manner":"at once"}' AS BLOB));
CREATE TABLE receipts (message_id TEXT PRIMARY KEY, chat_id TEXT NOT NULL);
CREATE TABLE schedules (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            due REAL,
            is_reminder INTEGER NOT NULL,
            plan BLOB NOT NULL
        );
INSERT INTO "schedules" VALUES(1,1798621200.0,0,CAST('{"text":"Run the tests","cron":"0 9 * * *"}' AS BLOB));
INSERT INTO "schedules" VALUES(2,1.80117272380021309855e+09,1,CAST('{"text":"Call Sam","is_reminder":true}' AS BLOB));
CREATE TABLE sessions (chat_id TEXT PRIMARY KEY, session BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "sessions" VALUES('${owner_chat}',CAST('{"host":"Puppet","id":"owners-session","workdir":"${workdir}","title":"set things up","used_at":1798580723.7923105,"is_steered":true,"briefing":"7bba253060f6bc20","notes":[],"approved":["ef9a95072d7ed5807ea1f1f265af6c2409a4e266826ad16344bc5cfe8cd5a4b7"]}' AS BLOB));
INSERT INTO "sessions" VALUES('${friend_chat}',CAST('{"host":"Puppet","id":"session-1","is_steered":true,"briefing":"c061ad716d84dbf4","notes":[]}' AS BLOB));
CREATE TABLE transcript (
            seq INTEGER PRIMARY KEY,
            chat_id TEXT NOT NULL,
            entry TEXT NOT NULL,
            created_at INTEGER NOT NULL DEFAULT (strftime('%s'))
        , message_id TEXT);
CREATE INDEX inbox_by_chat ON inbox (chat_id, state);
CREATE INDEX transcript_by_chat ON transcript (chat_id);
CREATE INDEX guest_turns_by_sender ON guest_turns (sender_id, created_at);
CREATE INDEX transcript_by_message ON transcript (message_id);
CREATE INDEX handled_of_guests ON handled (sent_at) WHERE is_guests;
CREATE INDEX inbox_by_state ON inbox (state);
CREATE INDEX earlier_sessions_by_chat ON earlier_sessions (chat_id);
CREATE INDEX schedules_by_due ON schedules (due);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('schedules',2);
COMMIT;
