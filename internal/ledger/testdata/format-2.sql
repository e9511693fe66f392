BEGIN TRANSACTION;
CREATE TABLE audit (
    service TEXT NOT NULL,
    at      BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    action  TEXT NOT NULL,
    detail  TEXT NOT NULL
);
INSERT INTO "audit" VALUES('app',1798798752742619,'guard','block','v3: errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45)');
CREATE TABLE blocks (
    service    TEXT NOT NULL,
    name       TEXT NOT NULL,
    version    TEXT NOT NULL,
    reason     TEXT NOT NULL,
    release_id TEXT NOT NULL,
    actor      TEXT NOT NULL,
    at         BIGINT NOT NULL,
    PRIMARY KEY (service, name)
);
INSERT INTO "blocks" VALUES('app','v3','{"name":"v3","image":"sluice-js25j2:v3","imageId":"sha256:eb04836a1c82a653941fce682e2e544bff8fae9b5280bafcefdb764c5a59b18d"}','errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45)','r679817249c36','guard',1798798752742569);
CREATE TABLE events (
    release_id TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    once       TEXT NOT NULL,
    at         BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    message    TEXT NOT NULL,
    actor      TEXT NOT NULL,
    percent    DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (release_id, seq),
    UNIQUE (release_id, once)
);
INSERT INTO "events" VALUES('rbac100ec63f2',1,'queued',1798798721819242,'queued','release of app sluice-js25j2:v2 is queued','admin',0.0);
INSERT INTO "events" VALUES('rbac100ec63f2',2,'Release1',1798798721867831,'preflight','running preflight checks','',0.0);
INSERT INTO "events" VALUES('rbac100ec63f2',3,'Release2',1798798721907616,'note','starting v2 beside v1, with plan test','',0.0);
INSERT INTO "events" VALUES('rbac100ec63f2',4,'Release3',1798798722603738,'canary-started','canary v2 is ready','',0.0);
INSERT INTO "events" VALUES('rbac100ec63f2',5,'Release4',1798798722655288,'traffic','v2 has 10% of traffic, for 8s','',10.0);
INSERT INTO "events" VALUES('rbac100ec63f2',6,'Release5',1798798731561713,'traffic','v2 has 50% of traffic, for 4s','',50.0);
INSERT INTO "events" VALUES('rbac100ec63f2',7,'Release6',1798798736416355,'traffic','v2 has 100% of traffic, for 2s','',100.0);
INSERT INTO "events" VALUES('rbac100ec63f2',8,'Release7',1798798738474175,'promoting','committed; promoting v2','',100.0);
INSERT INTO "events" VALUES('rbac100ec63f2',9,'ended',1798798741540731,'ended','promoted: v2 replaced v1; errors: canary rate at most 0.448% (95% confidence)','',100.0);
INSERT INTO "events" VALUES('r679817249c36',1,'queued',1798798741581846,'queued','release of app sluice-js25j2:v3 is queued','admin',0.0);
INSERT INTO "events" VALUES('r679817249c36',2,'Release1',1798798741614894,'preflight','running preflight checks','',0.0);
INSERT INTO "events" VALUES('r679817249c36',3,'Release2',1798798741651965,'note','starting v3 beside v2, with plan test','',0.0);
INSERT INTO "events" VALUES('r679817249c36',4,'Release3',1798798742397898,'canary-started','canary v3 is ready','',0.0);
INSERT INTO "events" VALUES('r679817249c36',5,'Release4',1798798742435852,'traffic','v3 has 10% of traffic, for 8s','',10.0);
INSERT INTO "events" VALUES('r679817249c36',6,'Release5',1798798752741754,'aborting','canary traffic has stopped: errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45)','guard',0.0);
INSERT INTO "events" VALUES('r679817249c36',7,'ended',1798798752954902,'ended','rolled-back: errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45)','guard',0.0);
INSERT INTO "events" VALUES('r0987c64a6f41',1,'queued',1798798752987463,'queued','release of app sluice-js25j2:v3 is queued','admin',0.0);
INSERT INTO "events" VALUES('r0987c64a6f41',2,'Release1',1798798753016330,'preflight','running preflight checks','',0.0);
INSERT INTO "events" VALUES('r0987c64a6f41',3,'ended',1798798753055468,'ended','refused: app v3 is blocked since 1 January 2027: errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45). To retry: sluice unblock app v3','',0.0);
CREATE TABLE firings (
    release_id  TEXT NOT NULL,
    gate        TEXT NOT NULL,
    action      TEXT NOT NULL,
    service     TEXT NOT NULL,
    version     TEXT NOT NULL,
    at          BIGINT NOT NULL,
    report      TEXT NOT NULL,
    false_alarm BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (release_id, gate, action)
);
INSERT INTO "firings" VALUES('r679817249c36','errors','rollback','app','v3',1798798752728463,'{"name":"errors","tier":"statistical","action":"rollback","verdict":"fail","canary":{"bad":6,"total":6},"baseline":{"bad":0,"total":45},"evidence":651.252775445675,"threshold":250,"detail":"100% on the canary against 0% on the baseline"}',0);
CREATE TABLE goose_db_version (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "goose_db_version" VALUES(1,0,1,'2027-01-01 10:18:40');
INSERT INTO "goose_db_version" VALUES(2,1,1,'2027-01-01 10:18:40');
INSERT INTO "goose_db_version" VALUES(3,2,1,'2027-01-02 12:31:56');
CREATE TABLE logins (
    secret_hash TEXT PRIMARY KEY,
    kind        TEXT NOT NULL,
    token_hash  TEXT NOT NULL,
    expires_at  BIGINT NOT NULL
);
INSERT INTO "logins" VALUES('4773690825951ea0c6071a9f6853ab49730ba9e0f80843041389bd8a754b941f','link','63d92490e9099372424ec486d54c9c645e5c5fbf143df174f7352ccce9a4907f',1798799053099542);
CREATE TABLE memos (
    sink       TEXT NOT NULL,
    release_id TEXT NOT NULL,
    memo       TEXT NOT NULL,
    PRIMARY KEY (sink, release_id)
);
CREATE TABLE outbox (
    sink       TEXT NOT NULL,
    service    TEXT NOT NULL,
    turn       BIGINT NOT NULL,
    release_id TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    attempts   BIGINT NOT NULL DEFAULT 0,
    due_at     BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (sink, service, turn)
);
CREATE TABLE pulls (
    host     TEXT NOT NULL,
    image_id TEXT NOT NULL,
    service  TEXT NOT NULL,
    image    TEXT NOT NULL,
    PRIMARY KEY (host, image_id)
);
CREATE TABLE releases (
    id          TEXT PRIMARY KEY,
    service     TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    run_id      TEXT NOT NULL,
    request     TEXT NOT NULL,
    phase       TEXT NOT NULL,
    outcome     TEXT NOT NULL DEFAULT '',
    reason      TEXT NOT NULL DEFAULT '',
    baseline    TEXT NOT NULL DEFAULT '{}',
    canary      TEXT NOT NULL DEFAULT '{}',
    plan        TEXT NOT NULL DEFAULT '{}',
    step        BIGINT NOT NULL DEFAULT 0,
    percent     DOUBLE PRECISION NOT NULL DEFAULT 0,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL DEFAULT 0,
    progress    TEXT NOT NULL DEFAULT '{}',
    checkpoint  TEXT NOT NULL DEFAULT '{}',
    canary_log  TEXT NOT NULL DEFAULT '',
    preview     TEXT NOT NULL,
    replaced    TEXT NOT NULL DEFAULT ''
, settings TEXT NOT NULL DEFAULT 'null', watch BIGINT NOT NULL DEFAULT 0, parts TEXT NOT NULL DEFAULT '{}', watch_until BIGINT NOT NULL DEFAULT 0, handover BIGINT NOT NULL DEFAULT 0);
INSERT INTO "releases" VALUES('rbac100ec63f2','app','app/2ec7b565cf2e','01a2d0c2-4313-7f0a-9fd9-aab4451e1b78','{"service":"app","image":"sluice-js25j2:v2","actor":"admin"}','ended','promoted','v2 replaced v1; errors: canary rate at most 0.448% (95% confidence)','{"name":"v1","image":"sluice-js25j2:v1","imageId":"sha256:7736464cd0ab189bb9dce7cbac47e9be8c46513af1c28801765575590848b2dc"}','{"name":"v2","image":"sluice-js25j2:v2","imageId":"sha256:5bb255606652af6d2952c82dc44ff48d432c25173ce01418f6253460eb239b5a"}','{"name":"test","steps":[{"percent":10,"bake":"8s"},{"percent":50,"bake":"4s"}],"minRequests":100,"hold":"2s"}',3,100.0,1798798721818913,1798798741540564,'{"baked":"2s","bake":"2s","served":407,"minRequests":0,"baseline":{"requests":2226,"errors":0,"p50Ms":0.232,"p95Ms":0.448,"p99Ms":1.408},"canary":{"requests":1074,"errors":0,"p50Ms":0.232,"p95Ms":0.4,"p99Ms":1.152},"gates":[{"name":"errors","tier":"statistical","action":"rollback","verdict":"pass","canary":{"bad":0,"total":667},"baseline":{"bad":0,"total":2085},"evidence":0.5655057076118737,"threshold":250,"detail":"canary rate at most 0.448% (95% confidence)"},{"name":"latency-p50","tier":"statistical","action":"rollback","verdict":"pass","canary":{"bad":1,"total":533},"baseline":{"bad":783,"total":1772},"evidence":0.015625304520366333,"threshold":500,"detail":"not compared: the baseline has no traffic at 100%"},{"name":"latency-p95","tier":"statistical","action":"rollback","verdict":"pass","canary":{"bad":1,"total":533},"baseline":{"bad":75,"total":1772},"evidence":0.018031054205324755,"threshold":500,"detail":"not compared: the baseline has no traffic at 100%"},{"name":"latency-p99","tier":"statistical","action":"rollback","verdict":"pass","canary":{"bad":1,"total":533},"baseline":{"bad":17,"total":1772},"evidence":0.09101861367088086,"threshold":500,"detail":"not compared: the baseline has no traffic at 100%"},{"name":"client-errors","tier":"statistical","action":"pause","verdict":"pass","canary":{"bad":0,"total":667},"baseline":{"bad":0,"total":2085},"evidence":0.5655057076118737,"threshold":500,"detail":"canary rate at most 0.448% (95% confidence)"},{"name":"render_error","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":1074},"baseline":{"bad":0,"total":2226},"evidence":0,"threshold":1,"detail":"under the limit of 1"},{"name":"http_400","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":1074},"baseline":{"bad":0,"total":2226},"evidence":0,"threshold":3,"detail":"under the limit of 3 within 1m"},{"name":"schema_invalid","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":1074},"baseline":{"bad":0,"total":2226},"evidence":0,"threshold":11,"detail":"under the limit of 11 of the last 20"},{"name":"empty_content","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":1074},"baseline":{"bad":0,"total":2226},"evidence":0,"threshold":10,"detail":"under the limit of 10 of the last 10"},{"name":"most-requests-fail","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":1074},"baseline":{"bad":0,"total":2226},"evidence":0,"threshold":10,"detail":"under the limit of 10 of the last 20"},{"name":"container","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":3},"baseline":{"bad":0,"total":3},"evidence":0,"threshold":1,"detail":"no canary has exited or turned unhealthy"}]}','{}','','BWPQ3BUV7XFIWMEBMKS7L7UPEQ','','null',0,'{}',0,0);
INSERT INTO "releases" VALUES('r679817249c36','app','app/d1c57918da23','01a2d0c2-904a-7e99-9f28-f1a9c56a25ea','{"service":"app","image":"sluice-js25j2:v3","actor":"admin"}','ended','rolled-back','errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45)','{"name":"v2","image":"sluice-js25j2:v2","imageId":"sha256:5bb255606652af6d2952c82dc44ff48d432c25173ce01418f6253460eb239b5a"}','{"name":"v3","image":"sluice-js25j2:v3","imageId":"sha256:eb04836a1c82a653941fce682e2e544bff8fae9b5280bafcefdb764c5a59b18d"}','{"name":"test","steps":[{"percent":10,"bake":"8s"},{"percent":50,"bake":"4s"}],"minRequests":100,"hold":"2s"}',1,0.0,1798798741581743,1798798752954472,'{"baked":"160.097826ms","bake":"8s","served":0,"minRequests":100,"baseline":{"requests":2200,"errors":0,"p50Ms":0.224,"p95Ms":0.368,"p99Ms":0.672},"canary":{"requests":6,"errors":6,"p50Ms":0.48,"p95Ms":1.792,"p99Ms":1.792},"gates":[{"name":"errors","tier":"statistical","action":"rollback","verdict":"fail","canary":{"bad":6,"total":6},"baseline":{"bad":0,"total":45},"evidence":651.252775445675,"threshold":250,"detail":"100% on the canary against 0% on the baseline"},{"name":"latency-p50","tier":"statistical","action":"rollback","verdict":"not-enough-evidence","canary":{"bad":0,"total":0},"baseline":{"bad":0,"total":0},"evidence":0.5045742235999999,"threshold":500,"detail":"needs 1s more of warm-up","idle":true},{"name":"latency-p95","tier":"statistical","action":"rollback","verdict":"not-enough-evidence","canary":{"bad":0,"total":0},"baseline":{"bad":0,"total":0},"evidence":0.5045742235999999,"threshold":500,"detail":"needs 1s more of warm-up","idle":true},{"name":"latency-p99","tier":"statistical","action":"rollback","verdict":"not-enough-evidence","canary":{"bad":0,"total":0},"baseline":{"bad":0,"total":0},"evidence":0.5045742235999999,"threshold":500,"detail":"needs 1s more of warm-up","idle":true},{"name":"client-errors","tier":"statistical","action":"pause","verdict":"pass","canary":{"bad":0,"total":6},"baseline":{"bad":0,"total":45},"evidence":0.4943384465485819,"threshold":500,"detail":"canary rate at most 39.3% (95% confidence)"},{"name":"render_error","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":6},"baseline":{"bad":0,"total":2200},"evidence":0,"threshold":1,"detail":"under the limit of 1"},{"name":"http_400","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":6},"baseline":{"bad":0,"total":2200},"evidence":0,"threshold":3,"detail":"under the limit of 3 within 1m"},{"name":"schema_invalid","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":6},"baseline":{"bad":0,"total":2200},"evidence":0,"threshold":11,"detail":"under the limit of 11 of the last 20"},{"name":"empty_content","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":6},"baseline":{"bad":0,"total":2200},"evidence":0,"threshold":10,"detail":"under the limit of 10 of the last 10"},{"name":"most-requests-fail","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":6},"baseline":{"bad":0,"total":2200},"evidence":0,"threshold":10,"detail":"under the limit of 10 of the last 20"},{"name":"container","tier":"instant","action":"rollback","verdict":"pass","canary":{"bad":0,"total":1},"baseline":{"bad":0,"total":3},"evidence":0,"threshold":1,"detail":"no canary has exited or turned unhealthy"}]}','{}','2027/01/01 10:19:02 demoapp v3 listening on [::]:8080
2027/01/01 10:19:02 failing POST "/" with 500
2027/01/01 10:19:02 failing POST "/" with 500
2027/01/01 10:19:02 failing POST "/" with 500
2027/01/01 10:19:07 failing GET "/" with 500
2027/01/01 10:19:07 failing POST "/" with 500
2027/01/01 10:19:12 failing POST "/" with 500
2027/01/01 10:19:12 asked to stop: graceful
','DNXA2L2UHYGJEXMHPJCKYKI7LJ','','null',0,'{}',0,0);
INSERT INTO "releases" VALUES('r0987c64a6f41','app','app/d1c57918da23','01a2d0c2-bcd7-7142-b775-ebc022249452','{"service":"app","image":"sluice-js25j2:v3","actor":"admin"}','ended','refused','app v3 is blocked since 1 January 2027: errors fired: 100% on the canary against 0% on the baseline (canary 6/6, baseline 0/45). To retry: sluice unblock app v3','{}','{}','{}',0,0.0,1798798752987331,1798798753050161,'{}','{}','','TLUD343ETXOVZFCBOTH6RKEWGA','','null',0,'{}',0,1);
CREATE TABLE samples (
    release_id TEXT NOT NULL,
    at         BIGINT NOT NULL,
    sample     TEXT NOT NULL,
    PRIMARY KEY (release_id, at)
);
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798722679335,'{"at":"2027-01-01T10:18:42.679335085Z","percent":10,"baseline":{"requests":145,"errors":0,"p50Ms":0.32,"p95Ms":1.216,"p99Ms":2.176},"canary":{"requests":1,"errors":0,"p50Ms":0.576,"p95Ms":0.576,"p99Ms":0.576},"evidence":{"client-errors":0.0009999999999999998,"errors":0.0019999999999999996,"latency-p50":0.0009999999999999998,"latency-p95":0.0009999999999999998,"latency-p99":0.0009999999999999998}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798723683095,'{"at":"2027-01-01T10:18:43.683095998Z","percent":10,"baseline":{"requests":333,"errors":0,"p50Ms":0.248,"p95Ms":0.608,"p99Ms":1.792},"canary":{"requests":16,"errors":0,"p50Ms":0.256,"p95Ms":0.576,"p99Ms":0.576},"evidence":{"client-errors":0.000978373250381134,"errors":0.001956746500762268,"latency-p50":0.001056830230285714,"latency-p95":0.001056830230285714,"latency-p99":0.001056830230285714}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798724686716,'{"at":"2027-01-01T10:18:44.686716753Z","percent":10,"baseline":{"requests":512,"errors":0,"p50Ms":0.24,"p95Ms":0.496,"p99Ms":1.472},"canary":{"requests":38,"errors":0,"p50Ms":0.24,"p95Ms":0.48,"p99Ms":0.576},"evidence":{"client-errors":0.0009730604907857252,"errors":0.0019461209815714504,"latency-p50":0.00008533009882314274,"latency-p95":0.0010473016738556926,"latency-p99":0.0010473016738556926}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798725690653,'{"at":"2027-01-01T10:18:45.690653031Z","percent":10,"baseline":{"requests":696,"errors":0,"p50Ms":0.232,"p95Ms":0.48,"p99Ms":1.472},"canary":{"requests":54,"errors":0,"p50Ms":0.24,"p95Ms":0.464,"p99Ms":0.576},"evidence":{"client-errors":0.0009744415599198835,"errors":0.001948883119839767,"latency-p50":0.000014533997910324227,"latency-p95":0.0004772428611419814,"latency-p99":0.0010343528712467766}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798726695166,'{"at":"2027-01-01T10:18:46.695166752Z","percent":10,"baseline":{"requests":876,"errors":0,"p50Ms":0.232,"p95Ms":0.448,"p99Ms":1.472},"canary":{"requests":75,"errors":0,"p50Ms":0.24,"p95Ms":0.4,"p99Ms":0.576},"evidence":{"client-errors":0.0009824046207389516,"errors":0.0019648092414779033,"latency-p50":0.000010406319713652735,"latency-p95":0.00035734662641958854,"latency-p99":0.0005785163848348058}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798727699721,'{"at":"2027-01-01T10:18:47.699721622Z","percent":10,"baseline":{"requests":1061,"errors":0,"p50Ms":0.232,"p95Ms":0.432,"p99Ms":1.408},"canary":{"requests":91,"errors":0,"p50Ms":0.248,"p95Ms":0.4,"p99Ms":0.576},"evidence":{"client-errors":0.0009937198315959565,"errors":0.001987439663191913,"latency-p50":0.000008965349761389683,"latency-p95":0.00029409339610295755,"latency-p99":0.0005256096492537289}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798728703661,'{"at":"2027-01-01T10:18:48.703661637Z","percent":10,"baseline":{"requests":1242,"errors":0,"p50Ms":0.224,"p95Ms":0.416,"p99Ms":0.992},"canary":{"requests":111,"errors":0,"p50Ms":0.248,"p95Ms":0.4,"p99Ms":0.496},"evidence":{"client-errors":0.00100834113055488,"errors":0.00201668226110976,"latency-p50":0.000010269646282993005,"latency-p95":0.00034553302812839813,"latency-p99":0.0005718628201675638}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798729707940,'{"at":"2027-01-01T10:18:49.707940009Z","percent":10,"baseline":{"requests":1425,"errors":0,"p50Ms":0.224,"p95Ms":0.416,"p99Ms":0.96},"canary":{"requests":129,"errors":0,"p50Ms":0.256,"p95Ms":0.4,"p99Ms":0.496},"evidence":{"client-errors":0.0010249357111826942,"errors":0.0020498714223653883,"latency-p50":0.000009828995600127835,"latency-p95":0.00028085977416171764,"latency-p99":0.0006149908346022393}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798730711995,'{"at":"2027-01-01T10:18:50.711995405Z","percent":10,"baseline":{"requests":1609,"errors":0,"p50Ms":0.224,"p95Ms":0.4,"p99Ms":0.864},"canary":{"requests":146,"errors":0,"p50Ms":0.256,"p95Ms":0.4,"p99Ms":0.576},"evidence":{"client-errors":0.001041658586426789,"errors":0.002083317172853578,"latency-p50":0.000010826002475343167,"latency-p95":0.00024066563238494954,"latency-p99":0.0005518116223858699}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798730772420,'{"at":"2027-01-01T10:18:50.772420597Z","percent":10,"baseline":{"requests":1618,"errors":0,"p50Ms":0.224,"p95Ms":0.4,"p99Ms":0.864},"canary":{"requests":149,"errors":0,"p50Ms":0.248,"p95Ms":0.4,"p99Ms":0.576},"evidence":{"client-errors":0.0010443947093233153,"errors":0.0020887894186466306,"latency-p50":0.000011133929807579775,"latency-p95":0.0002459447340078131,"latency-p99":0.0005564885555766553}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798732579483,'{"at":"2027-01-01T10:18:52.579483496Z","percent":50,"baseline":{"requests":1854,"errors":0,"p50Ms":0.232,"p95Ms":0.432,"p99Ms":1.408},"canary":{"requests":274,"errors":0,"p50Ms":0.24,"p95Ms":0.464,"p99Ms":1.152},"evidence":{"client-errors":0.0010689856201058139,"errors":0.0021379712402116277,"latency-p50":0.00006272299153164792,"latency-p95":0.00013721721039942558,"latency-p99":0.0004272306780160828}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798733584327,'{"at":"2027-01-01T10:18:53.584327087Z","percent":50,"baseline":{"requests":1955,"errors":0,"p50Ms":0.232,"p95Ms":0.432,"p99Ms":1.408},"canary":{"requests":374,"errors":0,"p50Ms":0.24,"p95Ms":0.416,"p99Ms":1.152},"evidence":{"client-errors":0.0010758173945375998,"errors":0.0021516347890751996,"latency-p50":0.000006085158934930702,"latency-p95":0.00005648608208758357,"latency-p99":0.0004726058616469}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798734588746,'{"at":"2027-01-01T10:18:54.588746869Z","percent":50,"baseline":{"requests":2050,"errors":0,"p50Ms":0.232,"p95Ms":0.432,"p99Ms":1.28},"canary":{"requests":480,"errors":0,"p50Ms":0.232,"p95Ms":0.4,"p99Ms":1.152},"evidence":{"client-errors":0.0010864609857928306,"errors":0.0021729219715856613,"latency-p50":0.000006235128156173574,"latency-p95":0.0000686608296071305,"latency-p99":0.0005145158319152701}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798735593518,'{"at":"2027-01-01T10:18:55.593518713Z","percent":50,"baseline":{"requests":2144,"errors":0,"p50Ms":0.232,"p95Ms":0.432,"p99Ms":1.216},"canary":{"requests":587,"errors":0,"p50Ms":0.232,"p95Ms":0.4,"p99Ms":1.152},"evidence":{"client-errors":0.0010958421225053378,"errors":0.0021916842450106755,"latency-p50":0.000006890135595873955,"latency-p95":0.00012116835841381634,"latency-p99":0.0005535876278713424}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798735658235,'{"at":"2027-01-01T10:18:55.658235492Z","percent":50,"baseline":{"requests":2150,"errors":0,"p50Ms":0.232,"p95Ms":0.432,"p99Ms":1.216},"canary":{"requests":594,"errors":0,"p50Ms":0.232,"p95Ms":0.4,"p99Ms":1.152},"evidence":{"client-errors":0.0010996014097599386,"errors":0.0021992028195198772,"latency-p50":0.0000064185684277198575,"latency-p95":0.00012621795145868457,"latency-p99":0.0005573153003414316}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798737435633,'{"at":"2027-01-01T10:18:57.435633221Z","percent":100,"baseline":{"requests":2226,"errors":0,"p50Ms":0.232,"p95Ms":0.448,"p99Ms":1.408},"canary":{"requests":873,"errors":0,"p50Ms":0.232,"p95Ms":0.416,"p99Ms":1.216},"evidence":{"client-errors":0.0011231541854880328,"errors":0.0022463083709760657,"latency-p50":0.000023393379305018422,"latency-p95":0.000028204878674935275,"latency-p99":0.00017417999760604752}}');
INSERT INTO "samples" VALUES('rbac100ec63f2',1798798738440124,'{"at":"2027-01-01T10:18:58.44012435Z","percent":100,"baseline":{"requests":2226,"errors":0,"p50Ms":0.232,"p95Ms":0.448,"p99Ms":1.408},"canary":{"requests":1074,"errors":0,"p50Ms":0.232,"p95Ms":0.4,"p99Ms":1.152},"evidence":{"client-errors":0.0011310114152237474,"errors":0.002262022830447495,"latency-p50":0.00003125060904073267,"latency-p95":0.00003606210841064951,"latency-p99":0.00018203722734176173}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798742455571,'{"at":"2027-01-01T10:19:02.455571713Z","percent":10,"baseline":{"requests":153,"errors":0,"p50Ms":0.272,"p95Ms":0.736,"p99Ms":3.456},"canary":{"requests":0,"errors":0,"p50Ms":0,"p95Ms":0,"p99Ms":0},"evidence":{"client-errors":0.0009999999999999998,"errors":0.0019999999999999996,"latency-p50":0.0009999999999999998,"latency-p95":0.0009999999999999998,"latency-p99":0.0009999999999999998}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798743575248,'{"at":"2027-01-01T10:19:03.575248696Z","percent":10,"baseline":{"requests":375,"errors":0,"p50Ms":0.24,"p95Ms":0.512,"p99Ms":2.688},"canary":{"requests":3,"errors":3,"p50Ms":0.48,"p95Ms":0.48,"p99Ms":0.48},"evidence":{"client-errors":0.0009911716030730354,"errors":0.028367102812225365,"latency-p50":0.0010031396796571425,"latency-p95":0.0010031396796571425,"latency-p99":0.0010031396796571425}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798744579258,'{"at":"2027-01-01T10:19:04.579258224Z","percent":10,"baseline":{"requests":576,"errors":0,"p50Ms":0.232,"p95Ms":0.448,"p99Ms":1.216},"canary":{"requests":3,"errors":3,"p50Ms":0.48,"p95Ms":0.48,"p99Ms":0.48},"evidence":{"client-errors":0.0009911716030730354,"errors":0.028367102812225365,"latency-p50":0.0010031396796571425,"latency-p95":0.0010031396796571425,"latency-p99":0.0010031396796571425}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798745583441,'{"at":"2027-01-01T10:19:05.583441324Z","percent":10,"baseline":{"requests":777,"errors":0,"p50Ms":0.224,"p95Ms":0.4,"p99Ms":0.832},"canary":{"requests":3,"errors":3,"p50Ms":0.48,"p95Ms":0.48,"p99Ms":0.48},"evidence":{"client-errors":0.0009911716030730354,"errors":0.028367102812225365,"latency-p50":0.0010031396796571425,"latency-p95":0.0010031396796571425,"latency-p99":0.0010031396796571425}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798746587888,'{"at":"2027-01-01T10:19:06.587888026Z","percent":10,"baseline":{"requests":978,"errors":0,"p50Ms":0.224,"p95Ms":0.384,"p99Ms":0.8},"canary":{"requests":3,"errors":3,"p50Ms":0.48,"p95Ms":0.48,"p99Ms":0.48},"evidence":{"client-errors":0.0009911716030730354,"errors":0.028367102812225365,"latency-p50":0.0010031396796571425,"latency-p95":0.0010031396796571425,"latency-p99":0.0010031396796571425}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798747584903,'{"at":"2027-01-01T10:19:07.584903356Z","percent":10,"baseline":{"requests":1177,"errors":0,"p50Ms":0.224,"p95Ms":0.384,"p99Ms":0.768},"canary":{"requests":3,"errors":3,"p50Ms":0.48,"p95Ms":0.48,"p99Ms":0.48},"evidence":{"client-errors":0.0009911716030730354,"errors":0.028367102812225365,"latency-p50":0.0010031396796571425,"latency-p95":0.0010031396796571425,"latency-p99":0.0010031396796571425}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798748595036,'{"at":"2027-01-01T10:19:08.59503651Z","percent":10,"baseline":{"requests":1377,"errors":0,"p50Ms":0.224,"p95Ms":0.384,"p99Ms":0.736},"canary":{"requests":5,"errors":5,"p50Ms":0.48,"p95Ms":0.64,"p99Ms":0.64},"evidence":{"client-errors":0.0009914717666158926,"errors":0.42863394256894366,"latency-p50":0.0010034398431999997,"latency-p95":0.0010034398431999997,"latency-p99":0.0010034398431999997}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798749599164,'{"at":"2027-01-01T10:19:09.599164394Z","percent":10,"baseline":{"requests":1578,"errors":0,"p50Ms":0.224,"p95Ms":0.384,"p99Ms":0.704},"canary":{"requests":5,"errors":5,"p50Ms":0.48,"p95Ms":0.64,"p99Ms":0.64},"evidence":{"client-errors":0.0009914717666158926,"errors":0.42863394256894366,"latency-p50":0.0010034398431999997,"latency-p95":0.0010034398431999997,"latency-p99":0.0010034398431999997}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798750603328,'{"at":"2027-01-01T10:19:10.603328487Z","percent":10,"baseline":{"requests":1779,"errors":0,"p50Ms":0.224,"p95Ms":0.368,"p99Ms":0.704},"canary":{"requests":5,"errors":5,"p50Ms":0.48,"p95Ms":0.64,"p99Ms":0.64},"evidence":{"client-errors":0.0009914717666158926,"errors":0.42863394256894366,"latency-p50":0.0010034398431999997,"latency-p95":0.0010034398431999997,"latency-p99":0.0010034398431999997}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798751608331,'{"at":"2027-01-01T10:19:11.608331924Z","percent":10,"baseline":{"requests":1980,"errors":0,"p50Ms":0.224,"p95Ms":0.368,"p99Ms":0.704},"canary":{"requests":5,"errors":5,"p50Ms":0.48,"p95Ms":0.64,"p99Ms":0.64},"evidence":{"client-errors":0.0009914717666158926,"errors":0.42863394256894366,"latency-p50":0.0010034398431999997,"latency-p95":0.0010034398431999997,"latency-p99":0.0010034398431999997}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798752614848,'{"at":"2027-01-01T10:19:12.614848911Z","percent":10,"baseline":{"requests":2181,"errors":0,"p50Ms":0.224,"p95Ms":0.368,"p99Ms":0.672},"canary":{"requests":5,"errors":5,"p50Ms":0.48,"p95Ms":0.64,"p99Ms":0.64},"evidence":{"client-errors":0.0009914717666158926,"errors":0.42863394256894366,"latency-p50":0.0010034398431999997,"latency-p95":0.0010034398431999997,"latency-p99":0.0010034398431999997}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798752714743,'{"at":"2027-01-01T10:19:12.714743249Z","percent":10,"baseline":{"requests":2200,"errors":0,"p50Ms":0.224,"p95Ms":0.368,"p99Ms":0.672},"canary":{"requests":6,"errors":6,"p50Ms":0.48,"p95Ms":1.792,"p99Ms":1.792},"evidence":{"client-errors":0.0009886768930971637,"errors":1,"latency-p50":0.0010091484471999998,"latency-p95":0.0010091484471999998,"latency-p99":0.0010091484471999998}}');
INSERT INTO "samples" VALUES('r679817249c36',1798798752727664,'{"at":"2027-01-01T10:19:12.727664128Z","percent":0,"baseline":{"requests":2200,"errors":0,"p50Ms":0.224,"p95Ms":0.368,"p99Ms":0.672},"canary":{"requests":6,"errors":6,"p50Ms":0.48,"p95Ms":1.792,"p99Ms":1.792},"evidence":{"client-errors":0.0009886768930971637,"errors":1,"latency-p50":0.0010091484471999998,"latency-p95":0.0010091484471999998,"latency-p99":0.0010091484471999998}}');
CREATE TABLE services (
    name         TEXT PRIMARY KEY,
    epoch        BIGINT NOT NULL DEFAULT 0,
    holder       TEXT NOT NULL DEFAULT '',
    holder_run   TEXT NOT NULL DEFAULT '',
    live         TEXT NOT NULL DEFAULT '{}',
    live_release TEXT NOT NULL DEFAULT '',
    past         TEXT NOT NULL DEFAULT '[]',
    originals    TEXT NOT NULL DEFAULT '{}',
    drift        TEXT NOT NULL DEFAULT '',
    turn         BIGINT NOT NULL DEFAULT 0
, settings TEXT NOT NULL DEFAULT 'null', former TEXT NOT NULL DEFAULT '[]');
INSERT INTO "services" VALUES('app',3,'','','{"name":"v2","image":"sluice-js25j2:v2","imageId":"sha256:5bb255606652af6d2952c82dc44ff48d432c25173ce01418f6253460eb239b5a"}','rbac100ec63f2','[{"name":"v1","image":"sluice-js25j2:v1","imageId":"sha256:7736464cd0ab189bb9dce7cbac47e9be8c46513af1c28801765575590848b2dc"}]','{}','',30,'null','[]');
CREATE TABLE versions (
    service  TEXT NOT NULL,
    name     TEXT NOT NULL,
    version  TEXT NOT NULL,
    PRIMARY KEY (service, name)
);
INSERT INTO "versions" VALUES('app','v1','{"name":"v1","image":"sluice-js25j2:v1","imageId":"sha256:7736464cd0ab189bb9dce7cbac47e9be8c46513af1c28801765575590848b2dc"}');
INSERT INTO "versions" VALUES('app','v2','{"name":"v2","image":"sluice-js25j2:v2","imageId":"sha256:5bb255606652af6d2952c82dc44ff48d432c25173ce01418f6253460eb239b5a"}');
INSERT INTO "versions" VALUES('app','v3','{"name":"v3","image":"sluice-js25j2:v3","imageId":"sha256:eb04836a1c82a653941fce682e2e544bff8fae9b5280bafcefdb764c5a59b18d"}');
CREATE INDEX releases_by_time ON releases (started_at);
CREATE INDEX releases_by_service ON releases (service, started_at, step);
CREATE INDEX releases_open ON releases (service, started_at) WHERE ended_at = 0;
CREATE INDEX firings_by_time ON firings (at);
CREATE INDEX firings_by_service ON firings (service, at);
CREATE INDEX blocks_by_time ON blocks (at);
CREATE INDEX audit_by_service ON audit (service, at);
CREATE INDEX releases_to_hand_over ON releases (started_at) WHERE handover = 1;
CREATE INDEX releases_by_run ON releases (run_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('goose_db_version',3);
COMMIT;
