BEGIN TRANSACTION;
CREATE TABLE evidence (
        job TEXT NOT NULL REFERENCES jobs, provenance TEXT NOT NULL, note TEXT NOT NULL, item TEXT, question TEXT,
        trusted INTEGER NOT NULL
    ) STRICT;
CREATE TABLE items (
        job TEXT NOT NULL REFERENCES jobs, id TEXT NOT NULL, body TEXT NOT NULL, status TEXT NOT NULL,
        task TEXT, task_digest TEXT, detail TEXT, PRIMARY KEY (job, id)
    ) STRICT;
INSERT INTO "items" VALUES('job-59a3364e','1','{"item_id":"1","label":"page 1","inputs":["/srv/work/in/1"],"outputs":["/srv/work/out/1"],"checks":["written"]}','verified','20261225-133246-834a1a','sha256:a9bc419088f0729d5baa47a956a4906f5aa41b9a642ab36d4214aa0ce18e754b','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','2','{"item_id":"2","label":"page 2","inputs":["/srv/work/in/2"],"outputs":["/srv/work/out/2"],"checks":["written"]}','verified','20261225-133247-f6eccf','sha256:544bada050ce90bd227295f28dc721c8fa33cb591cd17ec0621758c8eca9c630','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','3','{"item_id":"3","label":"page 3","inputs":["/srv/work/in/3"],"outputs":["/srv/work/out/3"],"checks":["written"]}','verified','20261225-133247-db7299','sha256:967f3acdb7311d4b5ade41dbf2da35ed4687e205dba44ad1eb1a81a6a9365132','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','4','{"item_id":"4","label":"page 4","inputs":["/srv/work/in/4"],"outputs":["/srv/work/out/4"],"checks":["written"]}','verified','20261225-133247-be691e','sha256:356ba219381a4c89189802a17b52727962030efce9a5818fb027d3c894b95baf','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','5','{"item_id":"5","label":"page 5","inputs":["/srv/work/in/5"],"outputs":["/srv/work/out/5"],"checks":["written"]}','verified','20261225-133247-7233bd','sha256:b362895ff41ddcd6ab74b82430b063d3b52733597e956bbf0fe94cb607bfa7c0','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','6','{"item_id":"6","label":"page 6","inputs":["/srv/work/in/6"],"outputs":["/srv/work/out/6"],"checks":["written"]}','verified','20261225-133247-f42688','sha256:125001242bf71cf4f65ba905d2e9910317e9404bc01ea075fdf03212db534f35','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','7','{"item_id":"7","label":"page 7","inputs":["/srv/work/in/7"],"outputs":["/srv/work/out/7"],"checks":["written"]}','verified','20261225-133247-427d35','sha256:8b9288e907f625a5262ac32afdf9ca5ebc8fea71260465ce149622696e5a8029','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','8','{"item_id":"8","label":"page 8","inputs":["/srv/work/in/8"],"outputs":["/srv/work/out/8"],"checks":["written"]}','verified','20261225-133247-b3b7d0','sha256:a10f34bcec5a722b5914de3a59d6ddc628c70bd6cbb573c879803bc94ffd4735','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','9','{"item_id":"9","label":"page 9","inputs":["/srv/work/in/9"],"outputs":["/srv/work/out/9"],"checks":["written"]}','verified','20261225-133247-d43b27','sha256:c2ea0fc357fc38d3404efbe38d5edcdc0a9d1cbb516a6374b8cf5510b04bbdb7','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','10','{"item_id":"10","label":"page 10","inputs":["/srv/work/in/10"],"outputs":["/srv/work/out/10"],"checks":["written"]}','verified','20261225-133247-3aa17b','sha256:0c0fc927faf29d72750506d11fb1eb6a77720cb03cd918b0f6556139a3c214cf','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','11','{"item_id":"11","label":"page 11","inputs":["/srv/work/in/11"],"outputs":["/srv/work/out/11"],"checks":["written"]}','verified','20261225-133247-e9e403','sha256:11a94c4dd791743f6569db211a4030ef3412598c88416bdfabbf9ed4a32b24a0','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','12','{"item_id":"12","label":"page 12","inputs":["/srv/work/in/12"],"outputs":["/srv/work/out/12"],"checks":["written"]}','verified','20261225-133247-0a499d','sha256:5ad6289e9d984237700e615d9511bf531dc2bbab94d0d389107a599d92c8d813','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','13','{"item_id":"13","label":"page 13","inputs":["/srv/work/in/13"],"outputs":["/srv/work/out/13"],"checks":["written"]}','verified','20261225-133248-536a15','sha256:728f5802cb8ec4e42964436ad27911ebae59217ad85870ee98238cccf0dfa429','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','14','{"item_id":"14","label":"page 14","inputs":["/srv/work/in/14"],"outputs":["/srv/work/out/14"],"checks":["written"]}','verified','20261225-133248-59ca08','sha256:3232b09f13227534f6e803a66206d5c1dd32d37b86325023c84552946bdba8bb','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','15','{"item_id":"15","label":"page 15","inputs":["/srv/work/in/15"],"outputs":["/srv/work/out/15"],"checks":["written"]}','verified','20261225-133248-40d12c','sha256:4e71b94e93e4ae292ad65eccbfd6efa2a84f9306957aa35ffebec511e81e2afc','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','16','{"item_id":"16","label":"page 16","inputs":["/srv/work/in/16"],"outputs":["/srv/work/out/16"],"checks":["written"]}','verified','20261225-133248-8eacb5','sha256:5308ab0ec00fd8f7d7c52db3b2bdc90d3521379d1ba8356da3757adaa111dabf','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','17','{"item_id":"17","label":"page 17","inputs":["/srv/work/in/17"],"outputs":["/srv/work/out/17"],"checks":["written"]}','verified','20261225-133248-420ef4','sha256:7f5bd05295ff54f5d06b541697f68625cd6349856f2877a5621842d497f2b6a1','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','18','{"item_id":"18","label":"page 18","inputs":["/srv/work/in/18"],"outputs":["/srv/work/out/18"],"checks":["written"]}','verified','20261225-133248-bfa51c','sha256:014c431b4ed80e010ceff00fc0a8beabaa9417daefa545730d2d0fa28b5ced05','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','19','{"item_id":"19","label":"page 19","inputs":["/srv/work/in/19"],"outputs":["/srv/work/out/19"],"checks":["written"]}','verified','20261225-133248-89d711','sha256:f7ca3b8e69dae44f26ed6ebc56f86ff6d460560db48be73943354b159d268150','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','20','{"item_id":"20","label":"summary","inputs":["/srv/work/in/20"],"outputs":["/srv/work/out/20"],"checks":["written"]}','verified','20261225-133249-74cab6','sha256:7815445b77dfd29bb3d9700f3cd41bba5dcff17403299ddc994c0177cc580c1e','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','21','{"item_id":"21","label":"summary","inputs":["/srv/work/in/21"],"outputs":["/srv/work/out/21"],"checks":["written"]}','verified','20261225-133249-e32d25','sha256:2fa43553c34a96edf1223468ca692c6e7adb7b1bbfc00a633c3170078da513e9','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','22','{"item_id":"22","label":"page 22","inputs":["/srv/work/in/22"],"outputs":["/srv/work/out/22"],"checks":["written"]}','verified','20261225-133249-bfbbba','sha256:7c37333d820d61ca72e04917b7f831eabfd5a089eff63c5c77bd9d9b8727a8ee','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','23','{"item_id":"23","label":"page 23","inputs":["/srv/work/in/23"],"outputs":["/srv/work/out/23"],"checks":["written"]}','verified','20261225-133249-1e9cc8','sha256:2b986042f48ad86896a19722c0902916f5f466e2cc62da83b6b8733b158aa05b','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','24','{"item_id":"24","label":"page 24","inputs":["/srv/work/in/24"],"outputs":["/srv/work/out/24"],"checks":["written"]}','verified','20261225-133249-fbeeb1','sha256:3cddfd22f36f9c0021722572a253e3a717d64e349699c1db9c37a6aea280cc2b','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','25','{"item_id":"25","label":"page 25","inputs":["/srv/work/in/25"],"outputs":["/srv/work/out/25"],"checks":[]}','accepted','20261225-133249-29e8cf','sha256:7c0ff95e3f91405083f1d42e476ef405e6e00fa07e0f15c4c131c63704a48f3f','a person looked, and accepted it');
INSERT INTO "items" VALUES('job-59a3364e','26','{"item_id":"26","label":"page 26","inputs":["/srv/work/in/26"],"outputs":["/srv/work/out/26"],"checks":[]}','accepted','20261225-133249-9b26f8','sha256:fbcafd3254cf4eab5ea11cf5732e7ab33ace5a3acee5f357d6c19373ddae9e49','a person looked, and accepted it');
INSERT INTO "items" VALUES('job-59a3364e','27','{"item_id":"27","label":"page 27","inputs":["/srv/work/in/27"],"outputs":["/srv/work/out/27"],"checks":["written"]}','verified','20261225-133250-3b51e9','sha256:b4b2b8f0247c2984cb2ae97617dc92f651bf87dfbc9f9289a48559f03504d75f','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','28','{"item_id":"28","label":"page 28","inputs":["/srv/work/in/28"],"outputs":["/srv/work/out/28"],"checks":["written"]}','verified','20261225-133250-b6b924','sha256:2b4757e01abfab6457783eff8a16bed321eecf6577156c65347c779a975d3619','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','29','{"item_id":"29","label":"page 29","inputs":["/srv/work/in/29"],"outputs":["/srv/work/out/29"],"checks":["written"]}','verified','20261225-133250-eb062d','sha256:e8f2a85d16323014ae4db79bb23663cff86c4a864005b11a4102f7f92b2d2f66','its checks passed');
INSERT INTO "items" VALUES('job-59a3364e','30','{"item_id":"30","label":"page 30","inputs":["/srv/work/in/30"],"outputs":["/srv/work/out/30"],"checks":["written"]}','verified','20261225-133250-11d265','sha256:1c0e56d255ded6918c15ecdb728c7a5a9ea4ec2e561989e6451bd9836ad78637','its checks passed');
CREATE TABLE jobs (
        id TEXT PRIMARY KEY, intent TEXT NOT NULL, opened_at INTEGER NOT NULL, closed_at INTEGER
    ) STRICT;
INSERT INTO "jobs" VALUES('job-59a3364e','Stamp them',1798205566,1798205570);
CREATE TABLE log (
        number INTEGER PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, at INTEGER NOT NULL, kind TEXT NOT NULL,
        text TEXT NOT NULL
    ) STRICT;
INSERT INTO "log" VALUES(1,'job-59a3364e',1798205566,'refusal','item summary: "summary" is the label of ["20", "21"]; if you are not sure which is meant, call ask_user');
INSERT INTO "log" VALUES(2,'job-59a3364e',1798205566,'question','q-f51d91eb: Which summary is final?');
INSERT INTO "log" VALUES(3,'job-59a3364e',1798205566,'answer','q-f51d91eb was answered "21", by elicitation');
INSERT INTO "log" VALUES(4,'job-59a3364e',1798205566,'status','item 1 is running: as task 20261225-133246-834a1a');
INSERT INTO "log" VALUES(5,'job-59a3364e',1798205566,'status','item 1 is verified: its checks passed');
INSERT INTO "log" VALUES(6,'job-59a3364e',1798205567,'status','item 2 is running: as task 20261225-133247-f6eccf');
INSERT INTO "log" VALUES(7,'job-59a3364e',1798205567,'status','item 2 is verified: its checks passed');
INSERT INTO "log" VALUES(8,'job-59a3364e',1798205567,'status','item 3 is running: as task 20261225-133247-db7299');
INSERT INTO "log" VALUES(9,'job-59a3364e',1798205567,'status','item 3 is verified: its checks passed');
INSERT INTO "log" VALUES(10,'job-59a3364e',1798205567,'status','item 4 is running: as task 20261225-133247-be691e');
INSERT INTO "log" VALUES(11,'job-59a3364e',1798205567,'status','item 4 is verified: its checks passed');
INSERT INTO "log" VALUES(12,'job-59a3364e',1798205567,'status','item 5 is running: as task 20261225-133247-7233bd');
INSERT INTO "log" VALUES(13,'job-59a3364e',1798205567,'status','item 5 is verified: its checks passed');
INSERT INTO "log" VALUES(14,'job-59a3364e',1798205567,'status','item 6 is running: as task 20261225-133247-f42688');
INSERT INTO "log" VALUES(15,'job-59a3364e',1798205567,'status','item 6 is verified: its checks passed');
INSERT INTO "log" VALUES(16,'job-59a3364e',1798205567,'status','item 7 is running: as task 20261225-133247-427d35');
INSERT INTO "log" VALUES(17,'job-59a3364e',1798205567,'status','item 7 is verified: its checks passed');
INSERT INTO "log" VALUES(18,'job-59a3364e',1798205567,'refusal','item 8: edition is "draft", which breaks rule edition: "Use the first edition" (edition must be "first")');
INSERT INTO "log" VALUES(19,'job-59a3364e',1798205567,'status','item 8 is running: as task 20261225-133247-b3b7d0');
INSERT INTO "log" VALUES(20,'job-59a3364e',1798205567,'status','item 8 is verified: its checks passed');
INSERT INTO "log" VALUES(21,'job-59a3364e',1798205567,'status','item 9 is running: as task 20261225-133247-d43b27');
INSERT INTO "log" VALUES(22,'job-59a3364e',1798205567,'status','item 9 is verified: its checks passed');
INSERT INTO "log" VALUES(23,'job-59a3364e',1798205567,'status','item 10 is running: as task 20261225-133247-3aa17b');
INSERT INTO "log" VALUES(24,'job-59a3364e',1798205567,'status','item 10 is verified: its checks passed');
INSERT INTO "log" VALUES(25,'job-59a3364e',1798205567,'status','item 11 is running: as task 20261225-133247-e9e403');
INSERT INTO "log" VALUES(26,'job-59a3364e',1798205567,'status','item 11 is verified: its checks passed');
INSERT INTO "log" VALUES(27,'job-59a3364e',1798205567,'status','item 12 is running: as task 20261225-133247-0a499d');
INSERT INTO "log" VALUES(28,'job-59a3364e',1798205568,'status','item 12 is verified: its checks passed');
INSERT INTO "log" VALUES(29,'job-59a3364e',1798205568,'question','q-3232ce47: Change rule "edition"? Now: "Use the first edition" (edition must be "first"). Then: "Use the second edition" (edition must be "second"). The coordinator gives as its source: "the user".');
INSERT INTO "log" VALUES(30,'job-59a3364e',1798205568,'answer','q-3232ce47 was answered "yes", by elicitation');
INSERT INTO "log" VALUES(31,'job-59a3364e',1798205568,'rule','rule edition is now at version 2: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(32,'job-59a3364e',1798205568,'status','item 13 is running: as task 20261225-133248-536a15');
INSERT INTO "log" VALUES(33,'job-59a3364e',1798205568,'status','item 13 is verified: its checks passed');
INSERT INTO "log" VALUES(34,'job-59a3364e',1798205568,'status','item 14 is running: as task 20261225-133248-59ca08');
INSERT INTO "log" VALUES(35,'job-59a3364e',1798205568,'status','item 14 is verified: its checks passed');
INSERT INTO "log" VALUES(36,'job-59a3364e',1798205568,'status','item 15 is running: as task 20261225-133248-40d12c');
INSERT INTO "log" VALUES(37,'job-59a3364e',1798205568,'status','item 15 is verified: its checks passed');
INSERT INTO "log" VALUES(38,'job-59a3364e',1798205568,'status','item 16 is running: as task 20261225-133248-8eacb5');
INSERT INTO "log" VALUES(39,'job-59a3364e',1798205568,'status','item 16 is verified: its checks passed');
INSERT INTO "log" VALUES(40,'job-59a3364e',1798205568,'status','item 17 is running: as task 20261225-133248-420ef4');
INSERT INTO "log" VALUES(41,'job-59a3364e',1798205568,'status','item 17 is verified: its checks passed');
INSERT INTO "log" VALUES(42,'job-59a3364e',1798205568,'refusal','item 18: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(43,'job-59a3364e',1798205568,'status','item 18 is running: as task 20261225-133248-bfa51c');
INSERT INTO "log" VALUES(44,'job-59a3364e',1798205568,'status','item 18 is verified: its checks passed');
INSERT INTO "log" VALUES(45,'job-59a3364e',1798205568,'refusal','item 19: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(46,'job-59a3364e',1798205568,'status','item 19 is running: as task 20261225-133248-89d711');
INSERT INTO "log" VALUES(47,'job-59a3364e',1798205569,'status','item 19 is verified: its checks passed');
INSERT INTO "log" VALUES(48,'job-59a3364e',1798205569,'refusal','item 20: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(49,'job-59a3364e',1798205569,'status','item 20 is running: as task 20261225-133249-74cab6');
INSERT INTO "log" VALUES(50,'job-59a3364e',1798205569,'status','item 20 is verified: its checks passed');
INSERT INTO "log" VALUES(51,'job-59a3364e',1798205569,'refusal','item 21: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(52,'job-59a3364e',1798205569,'status','item 21 is running: as task 20261225-133249-e32d25');
INSERT INTO "log" VALUES(53,'job-59a3364e',1798205569,'status','item 21 is verified: its checks passed');
INSERT INTO "log" VALUES(54,'job-59a3364e',1798205569,'refusal','item 22: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(55,'job-59a3364e',1798205569,'status','item 22 is running: as task 20261225-133249-bfbbba');
INSERT INTO "log" VALUES(56,'job-59a3364e',1798205569,'status','item 22 is verified: its checks passed');
INSERT INTO "log" VALUES(57,'job-59a3364e',1798205569,'refusal','item 23: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(58,'job-59a3364e',1798205569,'status','item 23 is running: as task 20261225-133249-1e9cc8');
INSERT INTO "log" VALUES(59,'job-59a3364e',1798205569,'status','item 23 is verified: its checks passed');
INSERT INTO "log" VALUES(60,'job-59a3364e',1798205569,'refusal','item 24: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(61,'job-59a3364e',1798205569,'status','item 24 is running: as task 20261225-133249-fbeeb1');
INSERT INTO "log" VALUES(62,'job-59a3364e',1798205569,'status','item 24 is verified: its checks passed');
INSERT INTO "log" VALUES(63,'job-59a3364e',1798205569,'refusal','item 25: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(64,'job-59a3364e',1798205569,'status','item 25 is running: as task 20261225-133249-ae3be3');
INSERT INTO "log" VALUES(65,'job-59a3364e',1798205569,'status','item 25 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(66,'job-59a3364e',1798205569,'question','q-6d32a714: Item 25 could not be confirmed: it has no check. Look at task 20261225-133249-ae3be3 and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(67,'job-59a3364e',1798205569,'answer','q-6d32a714 was answered "no", by elicitation');
INSERT INTO "log" VALUES(68,'job-59a3364e',1798205569,'status','item 25 is pending: a person looked, and did not accept it');
INSERT INTO "log" VALUES(69,'job-59a3364e',1798205569,'status','item 25 is running: as task 20261225-133249-29e8cf');
INSERT INTO "log" VALUES(70,'job-59a3364e',1798205569,'status','item 25 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(71,'job-59a3364e',1798205569,'question','q-e6a00d86: Item 25 could not be confirmed: it has no check. Look at task 20261225-133249-29e8cf and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(72,'job-59a3364e',1798205569,'answer','q-e6a00d86 was answered "yes", by elicitation');
INSERT INTO "log" VALUES(73,'job-59a3364e',1798205569,'status','item 25 is accepted: a person looked, and accepted it');
INSERT INTO "log" VALUES(74,'job-59a3364e',1798205569,'refusal','item 26: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(75,'job-59a3364e',1798205569,'status','item 26 is running: as task 20261225-133249-7fc712');
INSERT INTO "log" VALUES(76,'job-59a3364e',1798205569,'status','item 26 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(77,'job-59a3364e',1798205569,'question','q-06d38b1d: Item 26 could not be confirmed: it has no check. Look at task 20261225-133249-7fc712 and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(78,'job-59a3364e',1798205569,'answer','q-06d38b1d was answered "no", by elicitation');
INSERT INTO "log" VALUES(79,'job-59a3364e',1798205569,'status','item 26 is pending: a person looked, and did not accept it');
INSERT INTO "log" VALUES(80,'job-59a3364e',1798205569,'status','item 26 is running: as task 20261225-133249-9b26f8');
INSERT INTO "log" VALUES(81,'job-59a3364e',1798205569,'status','item 26 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(82,'job-59a3364e',1798205569,'question','q-443cb817: Item 26 could not be confirmed: it has no check. Look at task 20261225-133249-9b26f8 and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(83,'job-59a3364e',1798205570,'answer','q-443cb817 was answered "yes", by elicitation');
INSERT INTO "log" VALUES(84,'job-59a3364e',1798205570,'status','item 26 is accepted: a person looked, and accepted it');
INSERT INTO "log" VALUES(85,'job-59a3364e',1798205570,'refusal','item 27: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(86,'job-59a3364e',1798205570,'status','item 27 is running: as task 20261225-133250-3b51e9');
INSERT INTO "log" VALUES(87,'job-59a3364e',1798205570,'status','item 27 is verified: its checks passed');
INSERT INTO "log" VALUES(88,'job-59a3364e',1798205570,'refusal','item 28: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(89,'job-59a3364e',1798205570,'status','item 28 is running: as task 20261225-133250-b6b924');
INSERT INTO "log" VALUES(90,'job-59a3364e',1798205570,'status','item 28 is verified: its checks passed');
INSERT INTO "log" VALUES(91,'job-59a3364e',1798205570,'refusal','item 29: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(92,'job-59a3364e',1798205570,'status','item 29 is running: as task 20261225-133250-eb062d');
INSERT INTO "log" VALUES(93,'job-59a3364e',1798205570,'status','item 29 is verified: its checks passed');
INSERT INTO "log" VALUES(94,'job-59a3364e',1798205570,'refusal','item 30: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(95,'job-59a3364e',1798205570,'status','item 30 is running: as task 20261225-133250-11d265');
INSERT INTO "log" VALUES(96,'job-59a3364e',1798205570,'status','item 30 is verified: its checks passed');
CREATE TABLE questions (
        id TEXT PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, item TEXT, purpose TEXT NOT NULL, text TEXT NOT NULL,
        choices TEXT NOT NULL, status TEXT NOT NULL, answer TEXT, route TEXT, expires_at INTEGER NOT NULL,
        announced INTEGER NOT NULL DEFAULT 0
    ) STRICT;
INSERT INTO "questions" VALUES('q-f51d91eb','job-59a3364e',NULL,'"inform"','Which summary is final?','["20","21"]','answered','21','elicitation',1798291966,0);
INSERT INTO "questions" VALUES('q-3232ce47','job-59a3364e',NULL,'{"change_rule":[{"id":"edition","text":"Use the second edition","input":"edition","rule":"equals","value":"second"},2]}','Change rule "edition"? Now: "Use the first edition" (edition must be "first"). Then: "Use the second edition" (edition must be "second"). The coordinator gives as its source: "the user".','["yes","no"]','answered','yes','elicitation',1798291968,0);
INSERT INTO "questions" VALUES('q-6d32a714','job-59a3364e','25','"accept"','Item 25 could not be confirmed: it has no check. Look at task 20261225-133249-ae3be3 and its outputs. Do you accept it?','["yes","no"]','answered','no','elicitation',1798291969,0);
INSERT INTO "questions" VALUES('q-e6a00d86','job-59a3364e','25','"accept"','Item 25 could not be confirmed: it has no check. Look at task 20261225-133249-29e8cf and its outputs. Do you accept it?','["yes","no"]','answered','yes','elicitation',1798291969,0);
INSERT INTO "questions" VALUES('q-06d38b1d','job-59a3364e','26','"accept"','Item 26 could not be confirmed: it has no check. Look at task 20261225-133249-7fc712 and its outputs. Do you accept it?','["yes","no"]','answered','no','elicitation',1798291969,0);
INSERT INTO "questions" VALUES('q-443cb817','job-59a3364e','26','"accept"','Item 26 could not be confirmed: it has no check. Look at task 20261225-133249-9b26f8 and its outputs. Do you accept it?','["yes","no"]','answered','yes','elicitation',1798291969,0);
CREATE TABLE rules (
        job TEXT NOT NULL REFERENCES jobs, id TEXT NOT NULL, version INTEGER NOT NULL, body TEXT NOT NULL,
        question TEXT, PRIMARY KEY (job, id, version)
    ) STRICT;
INSERT INTO "rules" VALUES('job-59a3364e','edition',1,'{"id":"edition","text":"Use the first edition","input":"edition","rule":"equals","value":"first"}',NULL);
INSERT INTO "rules" VALUES('job-59a3364e','edition',2,'{"id":"edition","text":"Use the second edition","input":"edition","rule":"equals","value":"second"}','q-3232ce47');
CREATE INDEX items_by_status ON items (status);
CREATE INDEX questions_by_status ON questions (status);
CREATE INDEX log_by_job ON log (job);
COMMIT;
PRAGMA user_version = 1;
