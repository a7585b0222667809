//! Each case of `workers/transparency.py`, bare and wrapped.

use crate::lab::{self, Lab, User};

/// `not_under_sudo` is why the case cannot be compared under `--sudo`, if it cannot.
fn compare(case: &str, not_under_sudo: Option<&str>) {
    needs!("python3", "bash");
    let observe = |user, wrapper: &str| {
        let lab = Lab::of(user);
        lab.install("tests/workers/transparency.py");
        lab.sh(&format!("transparency.py {case} {wrapper}"))
    };
    let bare = observe(User::Tester, "");
    let run = "sidelight run --quiet --input A";
    assert!(!bare.is_empty());
    assert_eq!(observe(User::Tester, &format!("{run} --")), bare);
    if cfg!(fanotify) {
        needs!("root", "sudo");
        assert_eq!(
            observe(User::Nobody, &format!("{run} --")),
            bare,
            "as an ordinary user"
        );
        if let Some(reason) = not_under_sudo {
            return lab::note_skip(&format!("under --sudo, {reason}"));
        }
        assert_eq!(
            observe(User::Sudoer, &format!("{run} --sudo --")),
            bare,
            "with --sudo"
        );
    }
}

macro_rules! cases {
    ($($(#[$only:meta])? $case:ident $(: $not_under_sudo:literal)?)+) => {$(
        $(#[$only])?
        #[test]
        fn $case() {
            compare(stringify!($case), None$(.or(Some($not_under_sudo)))?);
        }
    )+};
}

cases! {
    exit_status
    signals_arrive_once
    one_sigint_for_one_ctrl_c
    sigkill_kills_the_worker
    ctrl_z_and_fg
    a_worker_that_is_stopped_and_continued_alone
    #[cfg(target_os = "linux")]
    a_worker_that_is_continued_alone_gets_one_sigcont
    #[cfg(target_os = "linux")]
    a_job_that_is_stopped_whole_and_continued_by_its_leader
    an_interactive_shell_and_the_window_size
    job_control_in_a_wrapped_shell
    a_shell_in_the_background_waits_for_the_terminal: "the worker always has sudo's own terminal"
    a_signal_to_the_parent_reaches_only_the_caller
    sigterm_from_the_workers_living_child_reaches_the_caller
    a_worker_that_stops_and_continues_its_parent
    a_worker_that_stops_its_whole_group: "the group is on sudo's own terminal"
    an_orphan_in_the_callers_group_keeps_the_terminal: "sudo reads the terminal too"
    a_signal_to_the_workers_group_does_not_reach_a_caller_outside_it
    a_shell_deeper_down_gives_the_terminal_back
    ctrl_z_reaches_the_calling_script
    ctrl_c_reaches_the_calling_script: "Ctrl-C goes to sudo's own terminal, where the script is not"
    fg_at_once_after_ctrl_z: "sudo drops what is typed while it passes the terminal on"
    of_stops_and_continues_in_a_burst_the_last_one_holds
    ctrl_z_does_nothing_where_no_shell_could_continue: "sudo itself is what would stop"
    masks_and_dispositions
    open_descriptors
    binary_input_and_output
    a_closed_pipe_is_seen_at_once_from_both_ends
    parallel_workers_get_different_pids
    a_daemon_lives_on_and_holds_nothing_up
}

/// What a case prints that has no bare run to compare with.
#[cfg(target_os = "linux")]
fn wrapped(lab: &Lab, case: &str) -> String {
    lab.install("tests/workers/transparency.py");
    lab.sh(&format!("transparency.py {case} sidelight run --quiet --"))
}

#[cfg(target_os = "linux")]
#[test]
fn of_a_sender_that_has_exited_only_a_notification_reaches_the_caller() {
    needs!("python3");
    for lab in [Lab::new(), Lab::unprivileged()] {
        let got = wrapped(&lab, "signals_from_senders_that_have_exited");
        assert_eq!(got.trim(), "SIGUSR1 []");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_to_the_group_arrives_once_though_the_witness_is_slow() {
    needs!("root", "python3", "strace");
    let got = wrapped(
        &Lab::new(),
        "a_signal_to_the_group_while_the_witness_is_slow",
    );
    assert_eq!(got.trim(), r"b'got\n' b'end\n' 0");
}

#[cfg(target_os = "linux")]
#[test]
fn a_sigcont_reaches_the_worker_though_the_wrapper_is_slow_to_wake() {
    needs!("root", "python3", "strace");
    let got = wrapped(&Lab::new(), "a_sigcont_while_the_wrapper_is_slow_to_wake");
    assert_eq!(got.trim(), "b'end' 0");
}

/// What a case prints when the command `outer` starts it, and `run` has these `flags`.
#[cfg(fanotify)]
fn wrapped_within(outer: &[&str], user: User, case: &str, flags: &str) -> String {
    let lab = Lab::of(user);
    lab.install("tests/workers/transparency.py");
    let script = format!("transparency.py {case} sidelight run --quiet {flags} --");
    let running = crate::lab::Running::new(lab.command_within(outer, &script));
    running.finish().ok()
}

#[cfg(fanotify)]
const HIDE_PROCESSES: [&str; 6] = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    "mount -t proc -o hidepid=2 proc /proc && exec \"$@\"",
    "sh",
];

#[cfg(fanotify)]
#[test]
fn a_job_that_is_continued_as_it_stops_goes_on_where_proc_hides_processes() {
    needs!("root", "python3", "sudo", "strace");
    for case in ["a_sigcont_overtakes_sigtstp", "a_sigcont_overtakes_sigstop"] {
        let got = wrapped_within(&HIDE_PROCESSES, User::Sudoer, case, "--sudo");
        assert_eq!(got, "-15\n", "{case}");
    }
}

#[cfg(fanotify)]
#[test]
fn a_stop_lasts_and_ends_where_proc_hides_processes_or_numbers_them_otherwise() {
    needs!("root", "python3", "sudo");
    // Under each number of the inner namespace, /proc shows a sleeper of the outer one.
    let nest = "for n in $(seq 40); do sleep 100 & done
        unshare --pid --fork sh -c '\"$@\"; exit' sh \"$@\"";
    let renumbered = [
        "unshare",
        "--pid",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        nest,
        "sh",
    ];
    for (user, outer, flags) in [
        (User::Sudoer, &HIDE_PROCESSES[..], "--sudo"),
        (User::Nobody, &renumbered[..], "--no-observe"),
    ] {
        let case = "a_stop_lasts_until_the_worker_is_continued_and_ends";
        let got = wrapped_within(outer, user, case, flags);
        assert_eq!(got, "stopped\n5\n", "{flags}");
    }
}

#[test]
fn a_daemon_is_noted_in_the_record() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let seen = lab.run("", "mkfifo ../go; setsid cat ../go <&- >/dev/null 2>&1 &");
        lab.sh("echo >../go");
        assert_eq!(seen.json["runs"][0]["return"]["left_running"], 1);
    }
}
