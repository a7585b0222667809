//! Each secret stands between `«` and `»`. The keys are made here, so that no scanner finds one in this file.

use std::path::Path;

use sidelight_profile::report::Report;

use super::{MASK, command, environment, hide, is_credential_file, json, report, text};

/// The text without its marks, and as it should be masked.
fn plain_and_masked(marked: &str) -> (String, String) {
    let mut masked = String::new();
    for (at, part) in marked.split(['«', '»']).enumerate() {
        if at % 2 == 0 {
            masked.push_str(part);
        } else {
            masked.push_str(&vec![MASK; part.split('\n').count()].join("\n"));
        }
    }
    (marked.replace(['«', '»'], ""), masked)
}

#[track_caller]
fn assert_masks(texts: &[&str]) {
    let mut wrong = Vec::new();
    for marked in texts {
        let (plain, masked) = plain_and_masked(marked);
        if text(&plain) != masked {
            wrong.push(format!("{marked:?} gave {:?}", text(&plain)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

#[test]
fn a_key_is_known_by_its_form() {
    let tail = "k".repeat(36);
    let random = "aB3d".repeat(9);
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    assert_masks(&[
        &format!(
            "«sk-ant-{tail}» Use «ghp_{tail}», please «AKIA{}»",
            "A".repeat(16)
        ),
        &format!("«eyJ{tail}.eyJ{tail}.{tail}» «glpat-{tail}» «hf_{tail}»."),
        &format!(r"a\n«sk-{tail}» MY_«sk-{tail}» T=${{T:-«sk-{tail}»}} Use «{random}» now"),
        &format!("a\n«{begin}\nProc-Type: 4\n\nabc\n{end}»\nb"),
        &format!("# «{begin}\n# abc\n# {end}»"),
        &format!("Is this right? «{begin}\nabc\ndef»\nIt was cut."),
        "post(https://hooks.slack.com/services/«T0/B0/abc»)",
        &format!("if s == \"{begin}\" {{\n    parse(s)\n}}"),
    ]);
}

#[test]
fn a_secret_is_known_by_what_stands_before_it() {
    assert_masks(&[
        "password = \"«hunter»\"",
        "const API_TOKEN: &str = \"«hunter22»\";",
        "database:\n  user: app\n  db_password: «swordfish»  # for now\n  api_key: «abc123»\n",
        "POSTGRES_PASSWORD: «my_secret_word»\r\nnext\r\n",
        "[client]\npassword = «swordfish»",
        "{\"clientSecret\": \"«hunter22»\"}",
        r#"body = "{\"password\": \"«hunter22»\"}""#,
        "export STRIPE_KEY='«hunter22hunter22»'",
        "SMTP_PW=«abc» HMAC_SALT=«abcdefghijklm» PGPASSWORD=«a&b;c» psql",
        "url = postgres://app:«hunter22»@db/app",
        "SECRET_KEY_BASE=«hunter22hunter22»",
        "  API_KEY_PROD: '«hunter22hunter22»',",
        "ENV DB_PASSWORD «hunter»",
        "<password>«hunter22»</password>",
        "password: \"«it's hunter22»\"",
        "- **Password:** `«hunter»`",
        "Log in with password: «P@ss.w0rd!», and then look around",
        "the admin password is «hunter22». The other password was “«swordfish»”.",
        "mysql -u root -p«hunter22» app; sshpass -p «abc» ssh h",
        "machine example.com login me password «abc»",
        "Log in with --token «abc123» first",
    ]);
}

#[test]
fn a_secret_is_known_by_a_name_that_stands_apart() {
    assert_masks(&[
        "aws configure set aws_secret_access_key «wJalr2/K7MD»; setx API_KEY \"«hunter22»\"",
        "- name: DB_PASSWORD\n  value: \"«hunter22»\"\n",
        r#"[{"name": "API_TOKEN", "value": "«hunter22»"}]"#,
        "password: |\n  «hunter22»\nPassword:\r\n«hunter22»",
        "<add key=\"Password\" value=\"«hunter22»\" />",
        "**API key**: `«hunter22»`\n| password | «hunter22» |",
        "define('DB_PASSWORD','«hunter22»'); os.getenv(\"API_TOKEN\", \"«hunter22»\")",
        "get(url, auth=(\"me\", \"«hunter»\")) CREATE USER me IDENTIFIED BY '«hunter»';",
        "echo «hunter» | docker login --password-stdin",
        "Server=db;Pwd=«hunter»;",
        "DB_PASSWORD=«correct.horse» DB_PASS=«Pa55(w0rd)x» GH_PAT=«abc123» STRIPE_KEY=«abc123»",
        "$env:API_KEY = \"«hunter22»\"",
        "the password for the staging database is «hunter22»",
    ]);
}

#[test]
fn in_a_payload_a_secret_is_known_by_the_keys_around_it() {
    let (plain, masked) = plain_and_masked(
        r#"{"password": {"value": "«abc»"}, "auth": {"pass": "«abc»"}, "tokens": ["«abc»"], "argv": ["--password", "«abc»", "x"],
            "env": [{"name": "API_KEY", "value": "«abc»"}], "files": ["TOKEN=«abc»", "src/a.rs"], "usage": {"tokens": 12}}"#,
    );
    assert_eq!(json::document(&plain, true), masked);
}

#[test]
fn ordinary_code_and_prose_stay() {
    assert_masks(&[
        "fetch(url, {credentials: \"include\"}) // The password is SHA256 hashed",
        "Config(TOKEN=os.environ[\"T\"], SECRET=settings.SECRET_KEY, API_KEY=read_key())",
        "access_token uint32\ntoken:\n  sha256sum: x",
        "secret = settings.SECRET_KEY_FOR_SIGNING",
        "let token = lexer.next();\n",
        "token = next_token",
        "password = new_password",
        "connect(user=user, password=password, token=args.token)",
        "API_KEY = os.environ[\"API_KEY\"]",
        "fn check(password: &str) {}",
        "    token: Token,\n    secret: SecretString\n    password: string\n",
        "if token == other || password != \"\" {",
        "TOKEN_LIMIT = 4096; max_tokens: 100",
        "password = \"$DB_PASSWORD\"; token: ${{ secrets.TOKEN }}; secret: \"<yours>\"",
        "const tokenVariable = 'GITHUB_TOKEN', ACCESS_TOKEN = 'access_token'",
        "cache_key = \"the-users-table\"",
        "The password is required. Explain the token: it is the secret of it all.",
        "func TestOpenV2PackStreamCloseClosesBody() { f(Auth{Token: \"test-token\"}) }",
        "permissions:\n  id-token: write",
        "mkdir -p build; ls -a; mysql -p app",
        "from huggingface_hub import hf_hub_download_with_retries",
        &format!("\"integrity\": \"sha512-{}==\"", "aB3d".repeat(21)),
        &format!("token_digest = sha256:{}", "ab12".repeat(16)),
    ]);
}

#[test]
fn on_a_command_line_a_flag_says_what_the_next_word_is() {
    let tail = "k".repeat(24);
    for line in [
        "x --token «abc» '--api-key=«a b;c»' -pass «pass:abc» --key «abcdefghijkl» aws_secret_access_key «a/b»",
        "env 'PASSWORD=«a b&c»' MYSQL_PWD=«abc» OPENAI_KEY=«abcdefghijkl» x",
        "sh -ec \"TOKEN=«a,b» run --client-secret '«a b»' --password «abc»; curl -s -u me:«abc» h\"",
        "curl -u 'me:«a b»' -ume:«abc» --user=me:«abc» 'https://h/?a=1&access_token=«abc»&key=«abcdefghijkl»'",
        "x -H 'Authorization: Bearer «abcdefgh»' -H 'X-Api-Key: «abc»' -H 'PRIVATE-TOKEN: «abc»' -H 'Cookie: «s=a; t=b»'",
        &format!("x postgres://me:«p@ss/w0rd»@db/x redis://:«1234»@h https://«{tail}»@h/r"),
        r#"x '{"apiKey": "«abc»", "n": 1}' "{'api_key': '«abc»'}""#,
        "/usr/bin/mysql -u root -p«abc» app",
        "docker login -u me -p «abc» h",
        "x --max-tokens 100 --max-tokens=100 --token-file=x --ssh-key /dev/null 'TOKEN=$GITHUB_TOKEN'",
        "x --key=2,2n --sort-key date --auth none --use-token true --no-password file.txt --token --fast",
        "docker run -u node:node date -u +%H:%M",
        "x -p 'Add a --password option. Explain the token: it is the secret of authorization in task-management-for-all.md'",
        "x 3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
        "x src/main/java/Http2ClientConnectionPoolFactory https://host:8080/a@b git@host:r ssh://git@host/r",
    ] {
        let (plain, masked) = plain_and_masked(line);
        assert_eq!(command(&words(&plain)), words(&masked));
    }
}

#[test]
fn the_value_of_a_secret_variable_is_masked_wherever_it_stands() {
    let variables = [
        ("DEPLOY_TOKEN", "plain words\n"),
        ("KEY", "correcthorsebattery"),
        ("DB_PASS", "pony"),
        ("PWD", "/no/such/folder"),
        ("MAX_TOKENS", "100000"),
        ("TOKEN_FILE", "where-it-is-kept"),
        ("USE_TOKEN", "true"),
        ("EDITOR", "nano"),
    ];
    let values = environment::secrets_among(
        variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into())),
    );
    let (plain, masked) = plain_and_masked(
        "«plain words» x«correcthorsebattery»x «pony», ponytail /no/such/folder 100000 where-it-is-kept true nano",
    );
    assert_eq!(hide(&plain, environment::find(&plain, &values)), masked);
}

#[test]
fn a_report_stays_a_report_with_its_paths_and_digests() {
    let random = "aB3d".repeat(9);
    let (plain, masked) = plain_and_masked(&format!(
        r#"I used password: «hunter22»
```json
{{"files": [ // TOKEN=«abc»
  {{"path": "keys/{random}", "scope": "not_read", "reason": "needs \"x\"\nTOKEN=«abc»", "digest": "{}"}},
  {{"path": "https://me:«abc»@host/a", "scope": "full"}},],
 "payload": {{"password": "«abc»", "«{random}»": [1.50, "«{random}»"]}}}}
```"#,
        "ab".repeat(32)
    ));
    let stored = report(plain.as_bytes());
    assert_eq!(String::from_utf8_lossy(&stored), masked);
    assert_eq!(Report::read(&stored).unwrap().files.len(), 2);
}

#[test]
fn a_report_with_no_secret_keeps_its_bytes_and_a_broken_one_is_masked_too() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let clean = utf16(r#"{"files": []}"#);
    assert_eq!(*report(&clean), clean);
    assert_eq!(
        *report(&utf16("{'files': TOKEN=abc")),
        *b"{'files': TOKEN=[masked]"
    );
}

#[test]
fn a_number_that_is_a_password_becomes_text() {
    assert_eq!(
        json::document(r#"{"db_password":123456,"n":1e400}"#, true),
        r#"{"db_password":"[masked]","n":1e400}"#
    );
}

#[test]
fn a_credential_file_is_known_by_its_name() {
    let is_one = |name: &str| is_credential_file(Path::new(name));
    for name in ".env a/.env.local prod.env .ENV.bak .netrc .pgpass id_ed25519 tls.key a.auto.tfvars .kube/config \
        credentials.csv config/secrets.yml kubeconfig".split(' ') {
        assert!(is_one(name), "{name}");
    }
    for name in
        ".env.example id_rsa.pub src/credentials.rs secrets.md environment.yml keys.py".split(' ')
    {
        assert!(!is_one(name), "{name}");
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn every_line_keeps_its_number(
        any in r#"(password|TOKEN|-----BEGIN PRIVATE KEY-----|-----END | is |[=: "'\n\\é“”@/-]|://|sk-|aB3daB3daB3d){0,30}"#
    ) {
        assert_eq!(text(&any).matches('\n').count(), any.matches('\n').count());
    }
}
