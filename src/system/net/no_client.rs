//! Stands in for `client.rs` in a build that cannot use the network.

use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::{Request, RequestError, Response};
use crate::base::build::Feature;

#[derive(Debug)]
pub(crate) enum Client {}

impl Client {
    pub(crate) fn new(_: &Url, _: Duration) -> Result<Self> {
        Err(Feature::Network.absence())
    }

    pub(crate) async fn send(&self, _: &Request<'_>) -> Result<Response, RequestError> {
        match *self {}
    }
}
