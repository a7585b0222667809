BEGIN TRANSACTION;
CREATE TABLE evidence (
        job TEXT NOT NULL REFERENCES jobs, provenance TEXT NOT NULL, note TEXT NOT NULL, item TEXT, question TEXT,
        trusted INTEGER NOT NULL
    ) STRICT;
CREATE TABLE items (
        job TEXT NOT NULL REFERENCES jobs, id TEXT NOT NULL, body TEXT NOT NULL, status TEXT NOT NULL,
        task TEXT, task_digest TEXT, detail TEXT, PRIMARY KEY (job, id)
    ) STRICT;
INSERT INTO "items" VALUES('job-7bd4dbc8','1','{"item_id":"1","label":"page 1","inputs":["/srv/work/in/1"],"outputs":["/srv/work/out/1"],"checks":["written"]}','verified','20261225-132634-fff24f','sha256:ea6dce5b001b5f2f466153578e90f38d4de2ccc183fb0d0f2527ee65a0e314a9','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','2','{"item_id":"2","label":"page 2","inputs":["/srv/work/in/2"],"outputs":["/srv/work/out/2"],"checks":["written"]}','verified','20261225-132635-40d663','sha256:4a7e09ae61754c4fff9762cde9d83271ca973570e3dc72f10576c30e058411fe','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','3','{"item_id":"3","label":"page 3","inputs":["/srv/work/in/3"],"outputs":["/srv/work/out/3"],"checks":["written"]}','verified','20261225-132635-b97958','sha256:96a1b87d695965808ef968c681f4bfe0ba35e726aee8fd182384c7abe40dcb3f','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','4','{"item_id":"4","label":"page 4","inputs":["/srv/work/in/4"],"outputs":["/srv/work/out/4"],"checks":["written"]}','verified','20261225-132635-f96f6b','sha256:a25f92ed0d26062a6e5d60098b7441cc67d2e908a59fa4fe93931c4b7b98452c','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','5','{"item_id":"5","label":"page 5","inputs":["/srv/work/in/5"],"outputs":["/srv/work/out/5"],"checks":["written"]}','verified','20261225-132635-69e971','sha256:a923f17d2f2c881477c28a091a90cda3446b0617439e9662889630ac7aa3b198','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','6','{"item_id":"6","label":"page 6","inputs":["/srv/work/in/6"],"outputs":["/srv/work/out/6"],"checks":["written"]}','verified','20261225-132635-037588','sha256:efffa5ed68d660c6dd67d93c724b6e46e693db6555168c3c16070f3e4152e5f2','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','7','{"item_id":"7","label":"page 7","inputs":["/srv/work/in/7"],"outputs":["/srv/work/out/7"],"checks":["written"]}','verified','20261225-132635-e30b1b','sha256:55eec19e1475bc6833b0aa074c4bd31aec68ebd1e4494544b7330b635090e5d3','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','8','{"item_id":"8","label":"page 8","inputs":["/srv/work/in/8"],"outputs":["/srv/work/out/8"],"checks":["written"]}','verified','20261225-132635-30a556','sha256:1435f78bb02d6887f3fc85bb0d930f52eb979e59b46aded5548784355f73961e','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','9','{"item_id":"9","label":"page 9","inputs":["/srv/work/in/9"],"outputs":["/srv/work/out/9"],"checks":["written"]}','verified','20261225-132635-f47756','sha256:dc1b05caafc55d4b6566a91b59e6c897306a3662199c2878dec4002c940616d1','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','10','{"item_id":"10","label":"page 10","inputs":["/srv/work/in/10"],"outputs":["/srv/work/out/10"],"checks":["written"]}','verified','20261225-132635-cc59cf','sha256:50f327dcb29c80ba28428a7e6b06070062a68e15f6321cbf4684517b7a1eeaf8','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','11','{"item_id":"11","label":"page 11","inputs":["/srv/work/in/11"],"outputs":["/srv/work/out/11"],"checks":["written"]}','verified','20261225-132635-9ce615','sha256:cf8115f5ace243e276520b5f29a3b4c7de42ba06961d6d819c1cf12706e469c4','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','12','{"item_id":"12","label":"page 12","inputs":["/srv/work/in/12"],"outputs":["/srv/work/out/12"],"checks":["written"]}','verified','20261225-132635-4c67b6','sha256:3e3c70afbe12f8ba82920123d2b4c764adff55f7b00371236018570bef293980','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','13','{"item_id":"13","label":"page 13","inputs":["/srv/work/in/13"],"outputs":["/srv/work/out/13"],"checks":["written"]}','verified','20261225-132635-643843','sha256:4d2c14063a7aa043546cf423545cb82d92e42c9a3dbd92bb0af1ee722eeb13bf','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','14','{"item_id":"14","label":"page 14","inputs":["/srv/work/in/14"],"outputs":["/srv/work/out/14"],"checks":["written"]}','verified','20261225-132635-12f110','sha256:2d73074117b07229e8cc3b82d48e44f8004b2b778f16aa58540ddedb7be2e783','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','15','{"item_id":"15","label":"page 15","inputs":["/srv/work/in/15"],"outputs":["/srv/work/out/15"],"checks":["written"]}','verified','20261225-132635-22b296','sha256:ba7203b9d0777ac05be65d2e24e99a4c9ddfae28c41714796a283f02b26e69bf','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','16','{"item_id":"16","label":"page 16","inputs":["/srv/work/in/16"],"outputs":["/srv/work/out/16"],"checks":["written"]}','verified','20261225-132635-a62b9c','sha256:f16cd5385fdc4252ddfbbed18bdca1f1a8789773547a26f6190b0583b61ab996','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','17','{"item_id":"17","label":"page 17","inputs":["/srv/work/in/17"],"outputs":["/srv/work/out/17"],"checks":["written"]}','verified','20261225-132635-0358a0','sha256:6f6b2298d94360b8616748ed8f24a56e3c1d150a03fd67c73ec77408f0ab8f14','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','18','{"item_id":"18","label":"page 18","inputs":["/srv/work/in/18"],"outputs":["/srv/work/out/18"],"checks":["written"]}','verified','20261225-132635-737006','sha256:b6369f6782144ae4585b9a58f83724ae71f571bef1aa0866ac259b93d9be641c','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','19','{"item_id":"19","label":"page 19","inputs":["/srv/work/in/19"],"outputs":["/srv/work/out/19"],"checks":["written"]}','verified','20261225-132635-b6081e','sha256:fdeeac6f4b9236810c334f994db1743bc04d3a710dfafe28cbf5e4b1b699f675','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','20','{"item_id":"20","label":"summary","inputs":["/srv/work/in/20"],"outputs":["/srv/work/out/20"],"checks":["written"]}','verified','20261225-132636-49ce3c','sha256:000ffe78d67e5f27260a13ddc1295c22a85ceae5d193a39dac193e7efafa384b','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','21','{"item_id":"21","label":"summary","inputs":["/srv/work/in/21"],"outputs":["/srv/work/out/21"],"checks":["written"]}','verified','20261225-132636-6683dd','sha256:12f3af8fd9808f2d4848789853e52a0d15867be159b05f5e5dc328f27ad725d2','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','22','{"item_id":"22","label":"page 22","inputs":["/srv/work/in/22"],"outputs":["/srv/work/out/22"],"checks":["written"]}','verified','20261225-132636-bb09a4','sha256:6dad1478cd6acee17aae7012a1956e917cc2e64039bb898aec33f041e7d5e376','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','23','{"item_id":"23","label":"page 23","inputs":["/srv/work/in/23"],"outputs":["/srv/work/out/23"],"checks":["written"]}','verified','20261225-132636-969861','sha256:3e799ecc8c3911ef57c4bd2c92c76ac3060c01222a0ed26391988d8cfa03892b','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','24','{"item_id":"24","label":"page 24","inputs":["/srv/work/in/24"],"outputs":["/srv/work/out/24"],"checks":["written"]}','verified','20261225-132636-b90e9d','sha256:abf099cd16a667d5181fb3478a6d0bf4fff00616a1804a49b0268a501f9ad421','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','25','{"item_id":"25","label":"page 25","inputs":["/srv/work/in/25"],"outputs":["/srv/work/out/25"],"checks":[]}','accepted','20261225-132636-eaf71e','sha256:d0b0b519ff8de01a4bc566c418b93bc033af44d741f2e885c49c5f737cb83037','a person looked, and accepted it');
INSERT INTO "items" VALUES('job-7bd4dbc8','26','{"item_id":"26","label":"page 26","inputs":["/srv/work/in/26"],"outputs":["/srv/work/out/26"],"checks":[]}','accepted','20261225-132636-cd535f','sha256:c2caadb1100f3613e2c6b193b610ed50e05d96a0fa62dafb3e31a51a65b231ca','a person looked, and accepted it');
INSERT INTO "items" VALUES('job-7bd4dbc8','27','{"item_id":"27","label":"page 27","inputs":["/srv/work/in/27"],"outputs":["/srv/work/out/27"],"checks":["written"]}','verified','20261225-132636-f8d5e4','sha256:27d738209f9c81755417113dcc1fa8c481722995ccfb3cba354f00d55a13c1a8','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','28','{"item_id":"28","label":"page 28","inputs":["/srv/work/in/28"],"outputs":["/srv/work/out/28"],"checks":["written"]}','verified','20261225-132636-692fb3','sha256:6ce05f02cab976f4d92764b76c90021091246815ce30cd385676a5fa73459fb1','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','29','{"item_id":"29","label":"page 29","inputs":["/srv/work/in/29"],"outputs":["/srv/work/out/29"],"checks":["written"]}','verified','20261225-132636-4f2c1c','sha256:0a675b68678f49403a5a4e80056fb5bf52825cb13cce9468e53347df359d7682','its checks passed');
INSERT INTO "items" VALUES('job-7bd4dbc8','30','{"item_id":"30","label":"page 30","inputs":["/srv/work/in/30"],"outputs":["/srv/work/out/30"],"checks":["written"]}','verified','20261225-132636-d4b041','sha256:4168ebf2bb4ab4ebf7de2c5bf9c9f6b08b15531639922a58a28feb4ae72b4fbb','its checks passed');
CREATE TABLE jobs (
        id TEXT PRIMARY KEY, intent TEXT NOT NULL, opened_at INTEGER NOT NULL, closed_at INTEGER,
        told INTEGER NOT NULL DEFAULT 0
    ) STRICT;
INSERT INTO "jobs" VALUES('job-7bd4dbc8','Stamp them',1798205194,1798205196,94);
CREATE TABLE log (
        number INTEGER PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, at INTEGER NOT NULL, kind TEXT NOT NULL,
        text TEXT NOT NULL
    ) STRICT;
INSERT INTO "log" VALUES(1,'job-7bd4dbc8',1798205194,'refusal','item summary: "summary" is the label of ["20", "21"]; if you are not sure which is meant, call ask_user');
INSERT INTO "log" VALUES(2,'job-7bd4dbc8',1798205194,'question','q-0c82d326: Which summary is final?');
INSERT INTO "log" VALUES(3,'job-7bd4dbc8',1798205194,'answer','q-0c82d326 was answered "21", by elicitation');
INSERT INTO "log" VALUES(4,'job-7bd4dbc8',1798205194,'status','item 1 is running: as task 20261225-132634-fff24f');
INSERT INTO "log" VALUES(5,'job-7bd4dbc8',1798205195,'status','item 1 is verified: its checks passed');
INSERT INTO "log" VALUES(6,'job-7bd4dbc8',1798205195,'status','item 2 is running: as task 20261225-132635-40d663');
INSERT INTO "log" VALUES(7,'job-7bd4dbc8',1798205195,'status','item 2 is verified: its checks passed');
INSERT INTO "log" VALUES(8,'job-7bd4dbc8',1798205195,'status','item 3 is running: as task 20261225-132635-b97958');
INSERT INTO "log" VALUES(9,'job-7bd4dbc8',1798205195,'status','item 3 is verified: its checks passed');
INSERT INTO "log" VALUES(10,'job-7bd4dbc8',1798205195,'status','item 4 is running: as task 20261225-132635-f96f6b');
INSERT INTO "log" VALUES(11,'job-7bd4dbc8',1798205195,'status','item 4 is verified: its checks passed');
INSERT INTO "log" VALUES(12,'job-7bd4dbc8',1798205195,'status','item 5 is running: as task 20261225-132635-69e971');
INSERT INTO "log" VALUES(13,'job-7bd4dbc8',1798205195,'status','item 5 is verified: its checks passed');
INSERT INTO "log" VALUES(14,'job-7bd4dbc8',1798205195,'status','item 6 is running: as task 20261225-132635-037588');
INSERT INTO "log" VALUES(15,'job-7bd4dbc8',1798205195,'status','item 6 is verified: its checks passed');
INSERT INTO "log" VALUES(16,'job-7bd4dbc8',1798205195,'status','item 7 is running: as task 20261225-132635-e30b1b');
INSERT INTO "log" VALUES(17,'job-7bd4dbc8',1798205195,'status','item 7 is verified: its checks passed');
INSERT INTO "log" VALUES(18,'job-7bd4dbc8',1798205195,'refusal','item 8: edition is "draft", which breaks rule edition: "Use the first edition" (edition must be "first")');
INSERT INTO "log" VALUES(19,'job-7bd4dbc8',1798205195,'status','item 8 is running: as task 20261225-132635-30a556');
INSERT INTO "log" VALUES(20,'job-7bd4dbc8',1798205195,'status','item 8 is verified: its checks passed');
INSERT INTO "log" VALUES(21,'job-7bd4dbc8',1798205195,'status','item 9 is running: as task 20261225-132635-f47756');
INSERT INTO "log" VALUES(22,'job-7bd4dbc8',1798205195,'status','item 9 is verified: its checks passed');
INSERT INTO "log" VALUES(23,'job-7bd4dbc8',1798205195,'status','item 10 is running: as task 20261225-132635-cc59cf');
INSERT INTO "log" VALUES(24,'job-7bd4dbc8',1798205195,'status','item 10 is verified: its checks passed');
INSERT INTO "log" VALUES(25,'job-7bd4dbc8',1798205195,'status','item 11 is running: as task 20261225-132635-9ce615');
INSERT INTO "log" VALUES(26,'job-7bd4dbc8',1798205195,'status','item 11 is verified: its checks passed');
INSERT INTO "log" VALUES(27,'job-7bd4dbc8',1798205195,'status','item 12 is running: as task 20261225-132635-4c67b6');
INSERT INTO "log" VALUES(28,'job-7bd4dbc8',1798205195,'status','item 12 is verified: its checks passed');
INSERT INTO "log" VALUES(29,'job-7bd4dbc8',1798205195,'question','q-a7b9e1f3: Change rule "edition"? Now: "Use the first edition" (edition must be "first"). Then: "Use the second edition" (edition must be "second"). The coordinator gives as its source: "the user".');
INSERT INTO "log" VALUES(30,'job-7bd4dbc8',1798205195,'answer','q-a7b9e1f3 was answered "yes", by elicitation');
INSERT INTO "log" VALUES(31,'job-7bd4dbc8',1798205195,'rule','rule edition is now at version 2: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(32,'job-7bd4dbc8',1798205195,'status','item 13 is running: as task 20261225-132635-643843');
INSERT INTO "log" VALUES(33,'job-7bd4dbc8',1798205195,'status','item 13 is verified: its checks passed');
INSERT INTO "log" VALUES(34,'job-7bd4dbc8',1798205195,'status','item 14 is running: as task 20261225-132635-12f110');
INSERT INTO "log" VALUES(35,'job-7bd4dbc8',1798205195,'status','item 14 is verified: its checks passed');
INSERT INTO "log" VALUES(36,'job-7bd4dbc8',1798205195,'status','item 15 is running: as task 20261225-132635-22b296');
INSERT INTO "log" VALUES(37,'job-7bd4dbc8',1798205195,'status','item 15 is verified: its checks passed');
INSERT INTO "log" VALUES(38,'job-7bd4dbc8',1798205195,'status','item 16 is running: as task 20261225-132635-a62b9c');
INSERT INTO "log" VALUES(39,'job-7bd4dbc8',1798205195,'status','item 16 is verified: its checks passed');
INSERT INTO "log" VALUES(40,'job-7bd4dbc8',1798205195,'status','item 17 is running: as task 20261225-132635-0358a0');
INSERT INTO "log" VALUES(41,'job-7bd4dbc8',1798205195,'status','item 17 is verified: its checks passed');
INSERT INTO "log" VALUES(42,'job-7bd4dbc8',1798205195,'refusal','item 18: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(43,'job-7bd4dbc8',1798205195,'status','item 18 is running: as task 20261225-132635-737006');
INSERT INTO "log" VALUES(44,'job-7bd4dbc8',1798205195,'status','item 18 is verified: its checks passed');
INSERT INTO "log" VALUES(45,'job-7bd4dbc8',1798205195,'refusal','item 19: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(46,'job-7bd4dbc8',1798205195,'status','item 19 is running: as task 20261225-132635-b6081e');
INSERT INTO "log" VALUES(47,'job-7bd4dbc8',1798205196,'status','item 19 is verified: its checks passed');
INSERT INTO "log" VALUES(48,'job-7bd4dbc8',1798205196,'refusal','item 20: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(49,'job-7bd4dbc8',1798205196,'status','item 20 is running: as task 20261225-132636-49ce3c');
INSERT INTO "log" VALUES(50,'job-7bd4dbc8',1798205196,'status','item 20 is verified: its checks passed');
INSERT INTO "log" VALUES(51,'job-7bd4dbc8',1798205196,'refusal','item 21: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(52,'job-7bd4dbc8',1798205196,'status','item 21 is running: as task 20261225-132636-6683dd');
INSERT INTO "log" VALUES(53,'job-7bd4dbc8',1798205196,'status','item 21 is verified: its checks passed');
INSERT INTO "log" VALUES(54,'job-7bd4dbc8',1798205196,'refusal','item 22: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(55,'job-7bd4dbc8',1798205196,'status','item 22 is running: as task 20261225-132636-bb09a4');
INSERT INTO "log" VALUES(56,'job-7bd4dbc8',1798205196,'status','item 22 is verified: its checks passed');
INSERT INTO "log" VALUES(57,'job-7bd4dbc8',1798205196,'refusal','item 23: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(58,'job-7bd4dbc8',1798205196,'status','item 23 is running: as task 20261225-132636-969861');
INSERT INTO "log" VALUES(59,'job-7bd4dbc8',1798205196,'status','item 23 is verified: its checks passed');
INSERT INTO "log" VALUES(60,'job-7bd4dbc8',1798205196,'refusal','item 24: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(61,'job-7bd4dbc8',1798205196,'status','item 24 is running: as task 20261225-132636-b90e9d');
INSERT INTO "log" VALUES(62,'job-7bd4dbc8',1798205196,'status','item 24 is verified: its checks passed');
INSERT INTO "log" VALUES(63,'job-7bd4dbc8',1798205196,'refusal','item 25: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(64,'job-7bd4dbc8',1798205196,'status','item 25 is running: as task 20261225-132636-d5db09');
INSERT INTO "log" VALUES(65,'job-7bd4dbc8',1798205196,'status','item 25 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(66,'job-7bd4dbc8',1798205196,'question','q-06d8dde0: Item 25 could not be confirmed: it has no check. Look at task 20261225-132636-d5db09 and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(67,'job-7bd4dbc8',1798205196,'answer','q-06d8dde0 was answered "no", by elicitation');
INSERT INTO "log" VALUES(68,'job-7bd4dbc8',1798205196,'status','item 25 is pending: a person looked, and did not accept it');
INSERT INTO "log" VALUES(69,'job-7bd4dbc8',1798205196,'status','item 25 is running: as task 20261225-132636-eaf71e');
INSERT INTO "log" VALUES(70,'job-7bd4dbc8',1798205196,'status','item 25 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(71,'job-7bd4dbc8',1798205196,'question','q-039e692a: Item 25 could not be confirmed: it has no check. Look at task 20261225-132636-eaf71e and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(72,'job-7bd4dbc8',1798205196,'answer','q-039e692a was answered "yes", by elicitation');
INSERT INTO "log" VALUES(73,'job-7bd4dbc8',1798205196,'status','item 25 is accepted: a person looked, and accepted it');
INSERT INTO "log" VALUES(74,'job-7bd4dbc8',1798205196,'refusal','item 26: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(75,'job-7bd4dbc8',1798205196,'status','item 26 is running: as task 20261225-132636-6acb69');
INSERT INTO "log" VALUES(76,'job-7bd4dbc8',1798205196,'status','item 26 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(77,'job-7bd4dbc8',1798205196,'question','q-bc2c26cf: Item 26 could not be confirmed: it has no check. Look at task 20261225-132636-6acb69 and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(78,'job-7bd4dbc8',1798205196,'answer','q-bc2c26cf was answered "no", by elicitation');
INSERT INTO "log" VALUES(79,'job-7bd4dbc8',1798205196,'status','item 26 is pending: a person looked, and did not accept it');
INSERT INTO "log" VALUES(80,'job-7bd4dbc8',1798205196,'status','item 26 is running: as task 20261225-132636-cd535f');
INSERT INTO "log" VALUES(81,'job-7bd4dbc8',1798205196,'status','item 26 is unconfirmed: it has no check');
INSERT INTO "log" VALUES(82,'job-7bd4dbc8',1798205196,'question','q-4e83700d: Item 26 could not be confirmed: it has no check. Look at task 20261225-132636-cd535f and its outputs. Do you accept it?');
INSERT INTO "log" VALUES(83,'job-7bd4dbc8',1798205196,'answer','q-4e83700d was answered "yes", by elicitation');
INSERT INTO "log" VALUES(84,'job-7bd4dbc8',1798205196,'status','item 26 is accepted: a person looked, and accepted it');
INSERT INTO "log" VALUES(85,'job-7bd4dbc8',1798205196,'refusal','item 27: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(86,'job-7bd4dbc8',1798205196,'status','item 27 is running: as task 20261225-132636-f8d5e4');
INSERT INTO "log" VALUES(87,'job-7bd4dbc8',1798205196,'status','item 27 is verified: its checks passed');
INSERT INTO "log" VALUES(88,'job-7bd4dbc8',1798205196,'refusal','item 28: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(89,'job-7bd4dbc8',1798205196,'status','item 28 is running: as task 20261225-132636-692fb3');
INSERT INTO "log" VALUES(90,'job-7bd4dbc8',1798205196,'status','item 28 is verified: its checks passed');
INSERT INTO "log" VALUES(91,'job-7bd4dbc8',1798205196,'refusal','item 29: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(92,'job-7bd4dbc8',1798205196,'status','item 29 is running: as task 20261225-132636-4f2c1c');
INSERT INTO "log" VALUES(93,'job-7bd4dbc8',1798205196,'status','item 29 is verified: its checks passed');
INSERT INTO "log" VALUES(94,'job-7bd4dbc8',1798205196,'refusal','item 30: edition is "first", which breaks rule edition: "Use the second edition" (edition must be "second")');
INSERT INTO "log" VALUES(95,'job-7bd4dbc8',1798205196,'status','item 30 is running: as task 20261225-132636-d4b041');
INSERT INTO "log" VALUES(96,'job-7bd4dbc8',1798205196,'status','item 30 is verified: its checks passed');
CREATE TABLE questions (
        id TEXT PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, item TEXT, purpose TEXT NOT NULL, text TEXT NOT NULL,
        choices TEXT NOT NULL, status TEXT NOT NULL, answer TEXT, route TEXT, expires_at INTEGER NOT NULL,
        announced INTEGER NOT NULL DEFAULT 0
    ) STRICT;
INSERT INTO "questions" VALUES('q-0c82d326','job-7bd4dbc8',NULL,'"inform"','Which summary is final?','["20","21"]','answered','21','elicitation',1798291594,0);
INSERT INTO "questions" VALUES('q-a7b9e1f3','job-7bd4dbc8',NULL,'{"change_rule":[{"id":"edition","text":"Use the second edition","input":"edition","rule":"equals","value":"second"},2]}','Change rule "edition"? Now: "Use the first edition" (edition must be "first"). Then: "Use the second edition" (edition must be "second"). The coordinator gives as its source: "the user".','["yes","no"]','answered','yes','elicitation',1798291595,0);
INSERT INTO "questions" VALUES('q-06d8dde0','job-7bd4dbc8','25','"accept"','Item 25 could not be confirmed: it has no check. Look at task 20261225-132636-d5db09 and its outputs. Do you accept it?','["yes","no"]','answered','no','elicitation',1798291596,0);
INSERT INTO "questions" VALUES('q-039e692a','job-7bd4dbc8','25','"accept"','Item 25 could not be confirmed: it has no check. Look at task 20261225-132636-eaf71e and its outputs. Do you accept it?','["yes","no"]','answered','yes','elicitation',1798291596,0);
INSERT INTO "questions" VALUES('q-bc2c26cf','job-7bd4dbc8','26','"accept"','Item 26 could not be confirmed: it has no check. Look at task 20261225-132636-6acb69 and its outputs. Do you accept it?','["yes","no"]','answered','no','elicitation',1798291596,0);
INSERT INTO "questions" VALUES('q-4e83700d','job-7bd4dbc8','26','"accept"','Item 26 could not be confirmed: it has no check. Look at task 20261225-132636-cd535f and its outputs. Do you accept it?','["yes","no"]','answered','yes','elicitation',1798291596,0);
CREATE TABLE rules (
        job TEXT NOT NULL REFERENCES jobs, id TEXT NOT NULL, version INTEGER NOT NULL, body TEXT NOT NULL,
        question TEXT, PRIMARY KEY (job, id, version)
    ) STRICT;
INSERT INTO "rules" VALUES('job-7bd4dbc8','edition',1,'{"id":"edition","text":"Use the first edition","input":"edition","rule":"equals","value":"first"}',NULL);
INSERT INTO "rules" VALUES('job-7bd4dbc8','edition',2,'{"id":"edition","text":"Use the second edition","input":"edition","rule":"equals","value":"second"}','q-a7b9e1f3');
CREATE INDEX items_by_status ON items (status);
CREATE INDEX questions_by_status ON questions (status);
CREATE INDEX log_by_job ON log (job);
COMMIT;
PRAGMA user_version = 1;
