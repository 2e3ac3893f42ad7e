//! VMs that hold the project. One that a session is done with serves the next, for nothing that a case does outlasts it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ecg_evidence::Conditions;
use ecg_lang::{Death, LangError, Project};
use ecg_sandbox::Sandbox;
use serde_json::json;

use crate::layout::Layout;
use crate::link::{Link, Request};
use crate::source::Source;

const MOST_IDLE: usize = 16;

#[derive(Default)]
pub struct Pool {
    /// Each with the address of its sandbox.
    idle: Mutex<Vec<(usize, Vm)>>,
    /// Of the compiled project, whose macros and structs shape each file that is compiled against it.
    fingerprint: OnceLock<blake3::Hash>,
}

pub struct Vm {
    pub link: Link,
    has_project: bool,
    /// The keys of the units that stand in place of the project's own modules.
    held: Vec<blake3::Hash>,
}

/// The modules that some text of a file compiles to.
#[derive(Clone)]
pub struct Unit {
    key: blake3::Hash,
    beams: Arc<[u8]>,
}

impl Pool {
    pub fn take(&self, sandbox: &Sandbox, layout: &Layout, conditions: &Conditions) -> Result<Vm, LangError> {
        let world = world(sandbox, layout, conditions);
        while let Some(mut vm) = self.idle_in(sandbox) {
            if vm.link.order(&world).is_ok() {
                return Ok(vm);
            }
        }
        let mut link = Link::start(sandbox, layout, &Conditions::baseline())?;
        link.order(&world)?;
        Ok(Vm { link, has_project: false, held: Vec::new() })
    }

    fn idle_in(&self, sandbox: &Sandbox) -> Option<Vm> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let at = idle.iter().rposition(|(home, _)| *home == std::ptr::from_ref(sandbox).addr())?;
        Some(idle.remove(at).1)
    }

    pub fn give_back(&self, sandbox: &Sandbox, mut vm: Vm) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if !vm.link.is_gone && idle.len() < MOST_IDLE {
            vm.link.until = None;
            idle.push((std::ptr::from_ref(sandbox).addr(), vm));
        }
    }

    /// Compiles `text` in place of the file's own, unless that was done before. Text that does not compile is `Blocked`.
    pub fn unit(
        &self,
        vm: &mut Vm,
        sandbox: &Sandbox,
        layout: &Layout,
        source: &Source,
        text: &str,
    ) -> Result<Unit, LangError> {
        let compiled = layout.compiled(sandbox)?;
        let project = self.fingerprint.get_or_init(|| compiled.fingerprint());
        let file = source.file.to_string_lossy();
        // The snapshot's own path is new in each run, and only code that asks for it holds it.
        let place = if ["__DIR__", "__ENV__"].iter().any(|it| text.contains(it)) { &*file } else { &source.path };
        let key =
            blake3::Hasher::new_keyed(project.as_bytes()).update(place.as_bytes()).update(text.as_bytes()).finalize();
        let beams = layout.cached(&format!("unit-{key}"), &mut || {
            let request = Request::new("Ecg.Modules", "compile", 2, |it| it.binary(&*file).binary(text));
            vm.link.fetch(&request)?.map_err(Death::on_import)
        })?;
        Ok(Unit { key, beams })
    }
}

impl Vm {
    pub fn install(&mut self, sandbox: &Sandbox, layout: &Layout) -> Result<(), LangError> {
        if !self.has_project {
            self.link.install(&*layout.compiled(sandbox)?, true)?;
            self.has_project = true;
        }
        Ok(())
    }

    /// Puts these units, and no others, in place of the project's own modules.
    pub fn hold(&mut self, units: &[&Unit]) -> Result<(), LangError> {
        if units.iter().map(|unit| &unit.key).eq(&self.held) {
            return Ok(());
        }
        self.link.order(&Request::new("Ecg.Modules", "hold", 1, |it| {
            it.list(units, |it, unit| {
                it.tuple(2).binary(unit.key.as_bytes());
                if self.held.contains(&unit.key) { it.atom("held") } else { it.binary(&unit.beams) }
            })
        }))?;
        self.held = units.iter().map(|unit| unit.key).collect();
        Ok(())
    }
}

fn world(sandbox: &Sandbox, layout: &Layout, conditions: &Conditions) -> Request {
    let (needs, policy) = (layout.needs(), sandbox.policy());
    let lossy = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
    let allowed: Vec<_> = policy.programs.iter().filter(|path| !needs.programs.contains(path)).cloned().collect();
    let settings = json!({
        "memory": policy.limits.memory,
        "snapshot": layout.snapshot().root().display().to_string(),
        "workspace": layout.snapshot().top().display().to_string(),
        "hidden": lossy(layout.snapshot().hidden()),
        "readable": lossy(&policy.readable),
        "programs": lossy(&allowed),
        "granted": policy.variables.keys().chain(needs.variables.keys()).collect::<Vec<_>>(),
    });
    Request::new("Ecg.Conditions", "enter", 2, |it| it.json(conditions).json(&settings))
}
