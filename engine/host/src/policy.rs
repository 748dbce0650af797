//! A policy that is ready to be started, any number of times.

use crate::dylib::Dylib;
use crate::guest::{Plugin, REMEDY};
use crate::wasm::Wasm;
use evictlab_config::{Manifest, Setup};
use evictlab_sdk::driver::{BuiltIn, Driver, Fault};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

/// Far above any policy, and small enough to compile in seconds.
const MAX_WASM_BYTES: usize = 8 << 20;
const MAX_DYLIB_BYTES: usize = 256 << 20;

/// What a wasm plugin may take. A dylib is trusted code, and has no limits.
#[derive(Clone, Copy, Debug)]
pub struct Sandbox {
    pub time_per_call: Duration,
    pub memory: u64,
}

impl Sandbox {
    pub fn new(settings: &Setup) -> Self {
        let time_per_call = Duration::from_micros(settings.plugin_time_limit);
        Self { time_per_call, memory: settings.plugin_memory_limit }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    BuiltIn,
    Dylib,
    Wasm,
}

enum Code {
    BuiltIn(BuiltIn),
    Dylib(Dylib),
    Wasm(Wasm),
}

pub struct Policy {
    pub manifest: Manifest,
    code: Code,
}

impl Policy {
    pub fn built_in(policy: BuiltIn) -> Self {
        let manifest = Manifest::parse(&(policy.manifest)()).expect("a built-in policy's manifest is tested");
        Self { manifest, code: Code::BuiltIn(policy) }
    }

    /// Errors begin with the file's name.
    pub fn load(path: &Path, sandbox: Sandbox) -> Result<Self, String> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_DYLIB_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot be read: {error}; check the path"))
            .and_then(|_| Self::from_bytes(&bytes, sandbox))
            .map_err(|cause| format!("{}: {cause}", path.display()))
    }

    pub fn from_bytes(bytes: &[u8], sandbox: Sandbox) -> Result<Self, String> {
        let is_wasm = bytes.starts_with(b"\0asm");
        if !is_wasm && !Dylib::recognises(bytes) {
            return Err(format!("not a plugin: it is neither wasm nor a shared library; {REMEDY}"));
        }
        let limit = if is_wasm { MAX_WASM_BYTES } else { MAX_DYLIB_BYTES };
        if bytes.len() > limit {
            return Err(format!("over the limit of {} MiB for a plugin; build it without debug data", limit >> 20));
        }
        let (code, text) = if is_wasm {
            Wasm::load(bytes, sandbox).map(|(wasm, text)| (Code::Wasm(wasm), text))?
        } else {
            Dylib::load(bytes).map(|(dylib, text)| (Code::Dylib(dylib), text))?
        };
        let policy = Self { manifest: Manifest::parse(&text)?, code };
        match &policy.code {
            Code::Wasm(wasm) => wasm.check_exports(policy.manifest.kind, sandbox)?,
            Code::Dylib(dylib) => dylib.check_exports(policy.manifest.kind)?,
            Code::BuiltIn(_) => {}
        }
        Ok(policy)
    }

    pub fn form(&self) -> Form {
        match self.code {
            Code::BuiltIn(_) => Form::BuiltIn,
            Code::Dylib(_) => Form::Dylib,
            Code::Wasm(_) => Form::Wasm,
        }
    }

    pub fn default_settings(&self) -> Vec<f64> {
        self.manifest.settings.iter().map(|setting| setting.default).collect()
    }

    pub fn start(&self, setup: &evictlab_sdk::Setup, sandbox: Sandbox) -> Result<Box<dyn Driver>, Fault> {
        Ok(match &self.code {
            Code::BuiltIn(policy) => (policy.start)(setup),
            Code::Dylib(dylib) => Box::new(Plugin::start(dylib.instantiate()?, setup)?),
            Code::Wasm(wasm) => Box::new(Plugin::start(wasm.instantiate(sandbox)?, setup)?),
        })
    }
}
