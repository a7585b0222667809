//! Tells by its name a file that exists to hold secrets. No rule could mask all that such a file has.

use std::path::Path;

const NAMES: [&str; 17] = [
    ".boto",
    ".dev.vars",
    ".dockercfg",
    ".envrc",
    ".git-credentials",
    ".htpasswd",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".terraformrc",
    ".vault-token",
    "_netrc",
    "kubeconfig",
    "pgpass.conf",
];
const ENDINGS: [&str; 15] = [
    ".env",
    ".jks",
    ".kdbx",
    ".key",
    ".keystore",
    ".kubeconfig",
    ".p12",
    ".p8",
    ".pem",
    ".pfx",
    ".ppk",
    ".tfstate",
    ".tfstate.backup",
    ".tfvars",
    ".tfvars.json",
];
const FOLDERS: [&str; 5] = [".aws", ".docker", ".gnupg", ".kube", ".ssh"];
const PRIVATE_KEYS: [&str; 4] = ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// A file of data whose name has one of these. Source code may have such a name too.
const WORDS: [&str; 6] = [
    "credential",
    "secret",
    "password",
    "kubeconfig",
    "service-account",
    "service_account",
];
const DATA_EXTENSIONS: [&str; 11] = [
    "",
    "cfg",
    "conf",
    "csv",
    "ini",
    "json",
    "properties",
    "toml",
    "txt",
    "yaml",
    "yml",
];
/// Such a file shows which settings there are, and is meant to be shared.
const SAMPLE_ENDINGS: [&str; 5] = [".dist", ".example", ".pub", ".sample", ".template"];

pub fn is_credential_file(path: &Path) -> bool {
    let lower =
        |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().to_lowercase();
    let name = lower(path.file_name());
    if SAMPLE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    // A copy is as secret as its original.
    let name = name
        .trim_end_matches('~')
        .trim_end_matches(".bak")
        .trim_end_matches(".old");
    let is_data = DATA_EXTENSIONS.contains(&lower(Path::new(name).extension()).as_str());
    NAMES.contains(&name)
        || name.starts_with(".env.")
        || name.starts_with(".env-")
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || PRIVATE_KEYS.iter().any(|start| name.starts_with(start))
        || FOLDERS.contains(&lower(path.parent().and_then(Path::file_name)).as_str())
        || (is_data && WORDS.iter().any(|word| name.contains(word)))
}
