//! Yarn's Plug'n'Play keeps packages in archives, which only its own loader reads. That loader is project code, and
//! its paths do not hold in a snapshot. So its map is read as data, and laid out once as links, in the cache.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use ecg_lang::{LangError, usage};
use pnp::fs::{VPath, VPathInfo};
use pnp::{Manifest, PackageDependency, PackageInformation};

use super::{Environment, MODULES, installed};
use crate::layout::files_under;

/// The map, the same as data, and what Yarn keeps for its loader.
pub const FILES: [&str; 5] = [".pnp.cjs", ".pnp.data.json", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged"];

/// A package's name and reference.
type Locator<'a> = (&'a str, &'a str);

impl Environment {
    pub(super) fn lay_map(&mut self, cache: &dyn Fn() -> Option<PathBuf>) -> Result<(), LangError> {
        let file = self.top.join(FILES[0]);
        let Ok(text) = fs::read(&file) else { return Ok(()) };
        let map = pnp::load_pnp_manifest(&file).map_err(|error| {
            let hint = "set `pnpEnableInlining: true` in .yarnrc.yml if it is off, and let Yarn write the file again";
            usage(format!("cannot read {}: {error}", FILES[0]), hint)
        })?;
        let unwritable = |error: io::Error| {
            usage(format!("cannot unpack Yarn's packages: {error}"), "check the space and the rights in `.ecg`")
        };
        let cache = cache().ok_or_else(|| io::Error::other("the cache cannot be made")).map_err(unwritable)?;
        let plan = Plan::of(&map, &self.top);
        // An archive that is fetched later makes another layout.
        let present = plan.packages.values().filter(|it| physical(&it.package_location).exists()).count();
        let folder = cache.join(format!("yarn-{}-{present}", &blake3::hash(&text).to_hex()[..16]));
        if !folder.is_dir() {
            let draft = tempfile::tempdir_in(&cache).map_err(unwritable)?;
            plan.unpack(&draft.path().join("new").join(MODULES)).map_err(unwritable)?;
            // Another run may have made the same one meanwhile.
            let moved = fs::rename(draft.path().join("new"), &folder);
            moved.or_else(|it| folder.is_dir().then_some(()).ok_or(it)).map_err(unwritable)?;
        }
        let store = folder.join(MODULES).canonicalize().map_err(unwritable)?;
        for root in &map.dependency_tree_roots {
            let locator = (root.name.as_str(), root.reference.as_str());
            let Some(place) = plan.own(locator) else { continue };
            let homes = needs(plan.packages[&locator]).map(|(name, it)| (name.to_owned(), store.join(plan.home(it))));
            let place = place.strip_prefix(&self.top).unwrap_or(&place).to_owned();
            self.places.entry(place).or_default().extend(homes.filter(|(name, home)| is_inner(name) && home.is_dir()));
        }
        self.stores.insert(store);
        self.origin = "Yarn Plug'n'Play";
        Ok(())
    }
}

/// The packages that the workspace needs, directly or not.
struct Plan<'a> {
    top: &'a Path,
    packages: BTreeMap<Locator<'a>, &'a PackageInformation>,
}

impl<'a> Plan<'a> {
    fn of(map: &'a Manifest, top: &'a Path) -> Self {
        let roots = map.dependency_tree_roots.iter().map(|it| (it.name.as_str(), it.reference.as_str()));
        let (mut pending, mut packages) = (Vec::from_iter(roots), BTreeMap::new());
        while let Some((name, reference)) = pending.pop() {
            if let Some(package) = map.package_registry_data.get(name).and_then(|all| all.get(reference))
                && is_inner(name)
                && packages.insert((name, reference), package).is_none()
            {
                pending.extend(needs(package).map(|it| it.1));
            }
        }
        Self { top, packages }
    }

    /// The real folder of a package of the workspace.
    fn own(&self, locator: Locator) -> Option<PathBuf> {
        let folder = physical(&self.packages.get(&locator)?.package_location).canonicalize().ok()?;
        let inner = folder.strip_prefix(self.top).ok()?;
        (folder.is_dir() && !inner.starts_with(".yarn")).then_some(folder)
    }

    /// Where a package is: in the workspace, or from the store.
    fn home(&self, locator: Locator) -> PathBuf {
        self.own(locator).unwrap_or_else(|| shelf(locator).join(locator.0))
    }

    fn unpack(&self, store: &Path) -> io::Result<()> {
        installed::make_folder(store)?;
        for (locator, package) in self.packages.iter().filter(|it| self.own(*it.0).is_none()) {
            for (path, bytes) in contents(&package.package_location)?.into_iter().filter(|it| is_inner(&it.0)) {
                let file = store.join(self.home(*locator)).join(path);
                installed::write(&file, &bytes)?;
                if bytes.starts_with(b"\x7fELF") {
                    fs::set_permissions(&file, Permissions::from_mode(0o755))?;
                }
            }
            for (name, needed) in needs(package).filter(|(name, _)| *name != locator.0 && is_inner(name)) {
                let place = shelf(*locator).join(name);
                let up: PathBuf = place.iter().skip(1).map(|_| "..").collect();
                installed::link(&up.join(self.home(needed)), &store.join(place))?;
            }
        }
        Ok(())
    }
}

/// The node_modules that holds a package and links to what it needs.
fn shelf(locator: Locator) -> PathBuf {
    Path::new(&format!(".{}", &blake3::hash(format!("{locator:?}").as_bytes()).to_hex()[..12])).join(MODULES)
}

/// Each name that a package may import, and what that means.
fn needs(package: &PackageInformation) -> impl Iterator<Item = (&str, Locator<'_>)> {
    package.package_dependencies.iter().filter_map(|(name, needed)| match needed.as_ref()? {
        PackageDependency::Reference(reference) => Some((name.as_str(), (name.as_str(), reference.as_str()))),
        PackageDependency::Alias(real, reference) => Some((name.as_str(), (real.as_str(), reference.as_str()))),
    })
}

/// The archive or the folder that a location stands for.
fn physical(location: &Path) -> PathBuf {
    match VPath::from(location) {
        Ok(VPath::Zip(it)) => it.physical_base_path(),
        Ok(VPath::Virtual(it)) => it.physical_base_path(),
        _ => location.to_owned(),
    }
}

/// Nothing for a package that was not fetched, such as another platform's.
fn contents(location: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let real = physical(location);
    match VPath::from(location)? {
        VPath::Zip(inside) if real.is_file() => {
            let (zip, prefix) = (pnp::fs::open_zip_via_read(&real)?, inside.zip_path.trim_end_matches('/'));
            let own = zip.files.keys().filter_map(|name| Some((name, name.strip_prefix(prefix)?.strip_prefix('/')?)));
            own.map(|(name, path)| Ok((path.to_owned(), zip.read(name)?))).collect()
        }
        _ if !real.join(crate::manifest::FILE).is_file() => Ok(Vec::new()),
        _ => files_under(&real).into_iter().map(|path| fs::read(real.join(&path)).map(|it| (path, it))).collect(),
    }
}

/// Whether a name from the map or an archive stays in the folder that it is joined to.
fn is_inner(path: &str) -> bool {
    let parts = Path::new(path).components();
    !path.is_empty() && parts.into_iter().all(|it| matches!(it, Component::Normal(name) if name != MODULES))
}
