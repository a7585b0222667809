//! The runs that this process is inside of, when a worker itself calls Sidelight.

use std::path::PathBuf;

use anyhow::Result;
use sidelight_profile::{TaskId, vocabulary::Attribution};

use super::{Client, Hello, Reply, Request};
use crate::{
    live,
    seal::{Order, Supply},
    store::{STORE_VARIABLE, Store, TASK_VARIABLE, variable},
};

/// While this lives, no enclosing observer takes this process's opens for its worker's.
#[derive(Default)]
pub struct Enclosing {
    /// The task of the worker that started this process.
    pub task: Option<(Store, TaskId)>,
    /// Innermost first.
    pub sockets: Vec<PathBuf>,
    observers: Vec<(Client, Hello)>,
}

impl Enclosing {
    /// Joins the runs that the environment leads to.
    pub fn join() -> Self {
        let Some((store, id)) = task_of_this_worker() else { return Self::default() };
        let socket = live::socket(&store, &id);
        let mut enclosing = Self::join_sockets(std::slice::from_ref(&socket));
        let outer = enclosing.observers.iter().flat_map(|(_, hello)| &hello.enclosing).map(|path| path.to_path_buf());
        let outer = Self::join_sockets(&outer.collect::<Vec<_>>());
        enclosing.sockets.extend(outer.sockets);
        enclosing.observers.extend(outer.observers);
        Self { task: Some((store, id)), ..enclosing }
    }

    pub fn join_sockets(sockets: &[PathBuf]) -> Self {
        let mut observers: Vec<_> = sockets.iter().filter_map(|socket| Client::greet(socket)).collect();
        observers.retain_mut(|(client, _)| client.ask(&Request::Excuse).is_ok());
        Self { task: None, sockets: sockets.to_vec(), observers }
    }

    /// Seals `order` so that no observer, of these runs or of `addressee`, takes the hashing for an open.
    pub fn seal(&mut self, order: &Order, addressee: Option<&mut (Client, Hello)>) -> Result<Supply> {
        let mut observers = addressee.into_iter().chain(&mut self.observers);
        let blind = observers.find(|(_, hello)| hello.attribution == Some(Attribution::Anyone));
        match blind.map(|(client, _)| client.ask(&Request::Seal(order.clone()))) {
            Some(Ok(Reply::Sealed(supply))) if supply.is_as_seen_from_here() => Ok(supply),
            // A failure is met again here, where its cause can be told.
            _ => order.seal(),
        }
    }
}

fn task_of_this_worker() -> Option<(Store, TaskId)> {
    let id = variable(TASK_VARIABLE)?.to_str()?.parse().ok()?;
    let store = Store::locate(Some(&variable(STORE_VARIABLE)?)).ok()?;
    store.folder(&id).exists().then_some((store, id))
}
