//! Decides what the relay does with a signal. It makes no system call.

/// The stops that can be blocked. Each cancels a pending SIGCONT, and is cancelled by one, in the witness too.
pub const STOPS: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// To whom a signal that the wrapper has taken was sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Addressee {
    Group,
    /// The wrapper, as the worker's stand-in.
    Wrapper,
    /// The wrapper itself: a witness has continued it because the worker is running again.
    WakeUp,
    /// Nobody: a later stop or SIGCONT has cancelled it.
    Cancelled,
}

#[derive(Default)]
pub struct RelayState {
    /// Whether the worker was started in a process group other than the wrapper's.
    pub is_worker_apart: bool,
    pub has_worker_left_group: bool,
    /// Whether the wrapper leads its process group.
    pub leads_group: bool,
    pub is_through_sudo: bool,
    pub is_target_the_child: bool,
    pub is_terminal_lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RelayStep {
    GiveTerminal,
    RecoverTerminal,
    NoteContinued,
    NoteWrapperRunning,
    SignalGroup,
    SignalWorker,
    SignalChild,
}

/// Whether it is one of the signals that stop a process which uses the terminal from the background.
pub fn is_for_terminal(signal: i32) -> bool {
    [libc::SIGTTIN, libc::SIGTTOU].contains(&signal)
}

/// The signals that cancel `signal` if they come while it is pending.
pub fn cancelling(signal: i32) -> &'static [i32] {
    match signal {
        libc::SIGCONT => &STOPS,
        _ if STOPS.contains(&signal) => &[libc::SIGCONT],
        _ => &[],
    }
}

/// The steps, in order, after which the worker has had `signal` just as it would have with no wrapper.
pub fn decide(state: &RelayState, signal: i32, addressee: Addressee) -> Vec<RelayStep> {
    match addressee {
        Addressee::Cancelled => return Vec::new(),
        // Through sudo it is passed on, since sudo has stopped too, and nothing else would continue it.
        Addressee::WakeUp if !state.is_through_sudo => return vec![RelayStep::NoteWrapperRunning],
        Addressee::WakeUp | Addressee::Group | Addressee::Wrapper => {}
    }
    if is_for_terminal(signal) && state.is_terminal_lost {
        return vec![RelayStep::RecoverTerminal];
    }
    // With no wrapper, a worker that leads its group could not have left it, and would still get what is sent there.
    let must_follow = state.has_worker_left_group && (state.leads_group || state.is_through_sudo);
    let must_signal_group = addressee == Addressee::Group && state.is_worker_apart;
    let must_signal_worker = addressee != Addressee::Group || must_follow;
    let mut steps = Vec::new();
    if signal == libc::SIGCONT && (must_signal_group || must_signal_worker) {
        steps.extend([RelayStep::GiveTerminal, RelayStep::NoteContinued]);
    } else if signal == libc::SIGCONT {
        steps.extend([RelayStep::GiveTerminal, RelayStep::NoteWrapperRunning]);
    }
    if must_signal_group {
        steps.push(RelayStep::SignalGroup);
    }
    if must_signal_worker {
        steps.push(RelayStep::SignalWorker);
    }
    if must_signal_worker && signal == libc::SIGCONT && !state.is_target_the_child {
        steps.push(RelayStep::SignalChild);
    }
    steps
}

#[cfg(test)]
mod tests {
    use libc::{SIGCONT, SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};

    use super::{Addressee::*, RelayState, RelayStep::*, cancelling, decide};

    /// All 64 of them.
    fn every_state() -> impl Iterator<Item = RelayState> {
        (0..64).map(|bits| RelayState {
            is_worker_apart: bits & 1 != 0,
            has_worker_left_group: bits & 2 != 0,
            leads_group: bits & 4 != 0,
            is_through_sudo: bits & 8 != 0,
            is_target_the_child: bits & 16 != 0,
            is_terminal_lost: bits & 32 != 0,
        })
    }

    #[test]
    fn a_signal_to_the_wrapper_goes_to_the_worker_alone() {
        for state in every_state() {
            assert_eq!(decide(&state, SIGTERM, Wrapper), [SignalWorker]);
        }
    }

    #[test]
    fn a_cancelled_signal_goes_nowhere() {
        for state in every_state() {
            for signal in [SIGCONT, SIGTSTP, SIGTTIN] {
                assert_eq!(decide(&state, signal, Cancelled), []);
            }
        }
    }

    #[test]
    fn a_signal_to_a_shared_group_is_not_doubled() {
        let state = RelayState::default();
        assert_eq!(decide(&state, SIGINT, Group), []);
        assert_eq!(
            decide(&state, SIGCONT, Group),
            [GiveTerminal, NoteWrapperRunning]
        );
    }

    #[test]
    fn a_signal_to_the_wrappers_group_goes_on_to_the_workers_own() {
        let state = RelayState {
            is_worker_apart: true,
            ..RelayState::default()
        };
        assert_eq!(decide(&state, SIGINT, Group), [SignalGroup]);
        assert_eq!(
            decide(&state, SIGCONT, Group),
            [GiveTerminal, NoteContinued, SignalGroup]
        );
    }

    #[test]
    fn a_worker_that_left_its_group_is_followed_only_if_it_could_not_have_left_unwrapped() {
        let mut state = RelayState {
            has_worker_left_group: true,
            ..RelayState::default()
        };
        assert_eq!(decide(&state, SIGINT, Group), []);
        state.leads_group = true;
        assert_eq!(decide(&state, SIGINT, Group), [SignalWorker]);
        state.leads_group = false;
        state.is_through_sudo = true;
        assert_eq!(decide(&state, SIGINT, Group), [SignalWorker]);
    }

    #[test]
    fn the_worker_has_the_terminal_before_it_is_continued_and_its_parent_is_continued_last() {
        let mut state = RelayState::default();
        assert_eq!(
            decide(&state, SIGCONT, Wrapper),
            [GiveTerminal, NoteContinued, SignalWorker, SignalChild]
        );
        state.is_target_the_child = true;
        assert_eq!(
            decide(&state, SIGCONT, Wrapper),
            [GiveTerminal, NoteContinued, SignalWorker]
        );
    }

    #[test]
    fn a_wake_up_is_passed_on_only_through_sudo() {
        for state in every_state() {
            let steps = decide(&state, SIGCONT, WakeUp);
            if state.is_through_sudo {
                assert_eq!(steps, decide(&state, SIGCONT, Wrapper));
            } else {
                assert_eq!(steps, [NoteWrapperRunning]);
            }
        }
    }

    #[test]
    fn a_stop_for_a_lost_terminal_is_undone_and_no_other_stop_is() {
        let state = RelayState {
            is_terminal_lost: true,
            ..RelayState::default()
        };
        assert_eq!(decide(&state, SIGTTIN, Group), [RecoverTerminal]);
        assert_eq!(decide(&state, SIGTTOU, Wrapper), [RecoverTerminal]);
        assert_eq!(decide(&state, SIGTSTP, Wrapper), [SignalWorker]);
    }

    #[test]
    fn stops_and_sigcont_cancel_each_other_and_nothing_else() {
        assert_eq!(cancelling(SIGCONT), [SIGTSTP, SIGTTIN, SIGTTOU]);
        assert_eq!(cancelling(SIGTTOU), [SIGCONT]);
        assert!(cancelling(SIGTERM).is_empty());
    }
}
