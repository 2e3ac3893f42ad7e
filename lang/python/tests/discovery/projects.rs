//! Environments, layouts and selection.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ecg_evidence::Symbol;
use ecg_lang::{LangError, Language};
use ecg_python::Environment;
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::fixture::{catalog_in, open, project, write};

const CODE: &str = "def f(a: int): ...\n";

/// Makes a virtual environment, and returns its package folder.
fn environment(folder: &Path) -> PathBuf {
    assert!(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(folder).status().unwrap().success());
    fs::read_dir(folder.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages")
}

fn selected(project: &Path, targets: &[&str], excluded: &GlobSet) -> Result<Vec<String>, LangError> {
    let targets: Vec<String> = targets.iter().map(|target| (*target).to_owned()).collect();
    let selections = open(project, None).0.project().select(&targets, excluded)?;
    Ok(selections.into_iter().map(|selection| selection.module).collect())
}

#[test]
fn the_whole_project_is_its_public_library_code() {
    let kept =
        ["single.py", "src/shop/__init__.py", "src/shop/cart.py", "src/shop/scripts/run.py", "src/space/part/core.py"];
    let left_out = [
        "setup.py",
        "conftest.py",
        "my-script.py",
        "shop_props.py",
        "docs/conf.py",
        "scripts/release.py",
        "tests/helpers.py",
        "src/shop/__main__.py",
        "src/shop/_private.py",
        "src/shop/test_cart.py",
        "src/shop/migrations/first.py",
    ];
    let folder = project(&kept.iter().chain(&left_out).map(|path| (*path, CODE)).collect::<Vec<_>>());
    let select = |targets: &[&str]| selected(folder.path(), targets, &GlobSet::empty());
    assert_eq!(select(&[]).unwrap(), ["single", "shop", "shop.cart", "shop.scripts.run", "space.part.core"]);
    assert_eq!(select(&["src/shop/_private.py", "space"]).unwrap(), ["shop._private", "space.part.core"]);
    assert_eq!(select(&["shop.crat"]).unwrap_err().hint().unwrap(), "did you mean `shop.cart`?");
    assert_eq!(select(&["shop.cart.f"]).unwrap_err().hint().unwrap(), "did you mean `shop.cart:f`?");
    assert!(select(&["my-script.py"]).unwrap_err().to_string().contains("cannot be imported by name"));
    let excluded = GlobSetBuilder::new().add(Glob::new("src/shop").unwrap()).build().unwrap();
    assert_eq!(selected(folder.path(), &[], &excluded).unwrap(), ["single", "space.part.core"]);
}

#[test]
fn an_installed_package_is_a_target_from_an_empty_folder() {
    let (empty, elsewhere) = (project(&[]), project(&[]));
    let site = environment(elsewhere.path());
    write(
        &site,
        &[("lib/__init__.py", ""), ("lib/core.py", CODE), ("lib/_impl.py", CODE), ("lib/tests/test_core.py", CODE)],
    );
    assert_eq!(catalog_in(empty.path(), Some(elsewhere.path()), "lib").unwrap().targets, [Symbol::from("lib.core:f")]);
    assert_eq!(open(empty.path(), Some(elsewhere.path())).0.project().source("lib/core.py").unwrap(), CODE);
}

#[test]
fn an_editable_install_is_imported_from_the_snapshot_and_mounts_no_source_folder() {
    let folder = project(&[("code/shop.py", CODE), (".env", "KEY=1")]);
    let sibling = project(&[("other/__init__.py", CODE), (".env", "KEY=2")]);
    let (root, beside) = (folder.path().canonicalize().unwrap(), sibling.path().canonicalize().unwrap());
    let venv = root.join(".venv");
    let marker = root.join("ran");
    let paths = format!("{}/code\n{}\nimport os; os.mkdir({marker:?})\n", root.display(), beside.display());
    write(&environment(&venv), &[("shop.pth", &paths)]);

    let readable = Environment::find(&root, Some(&venv), false).unwrap().needs().readable;
    assert!(readable.contains(&beside.join("other")));
    assert!(!readable.iter().any(|path| root.join("code").starts_with(path) || beside.starts_with(path)));
    assert_eq!(catalog_in(&root, Some(&venv), "shop").unwrap().targets, [Symbol::from("shop:f")]);
    assert!(!marker.exists());
}

#[test]
fn an_environment_made_in_the_projects_own_folder_does_not_expose_it() {
    let folder = project(&[("shop.py", CODE)]);
    let root = folder.path().canonicalize().unwrap();
    environment(&root);
    assert!(!Environment::find(&root, Some(&root), false).unwrap().needs().readable.contains(&root));
    assert_eq!(catalog_in(&root, Some(&root), "shop").unwrap().targets, [Symbol::from("shop:f")]);
}

#[test]
fn an_old_or_missing_interpreter_is_a_usage_error() {
    let folder = project(&[("old/pyvenv.cfg", "version = 3.8.18\n"), ("old/bin/python", ""), ("moved/pyvenv.cfg", "")]);
    let error = |name: &str| match Environment::find(folder.path(), Some(&folder.path().join(name)), false) {
        Err(LangError::Usage { message, .. }) => message,
        other => panic!("{other:?}"),
    };
    assert!(error("old").ends_with("is Python 3.8.18, and ecg needs 3.9 or later"));
    assert!(error("moved").ends_with("has no working bin/python"));
    assert!(error("absent").contains("is not a Python environment"));
}

#[test]
fn the_world_changes_with_source_and_versions_but_not_with_guards() {
    let (folder, elsewhere) = (project(&[("shop.py", CODE)]), project(&[]));
    let site = environment(elsewhere.path());
    let digest = || open(folder.path(), Some(elsewhere.path())).0.project().world("shop").digest;
    let first = digest();
    write(folder.path(), &[("tests/guard/test_shop.py", CODE), ("ecg.lock", "()"), (".ecg/evidence/a.py", CODE)]);
    assert_eq!(digest(), first);
    write(folder.path(), &[("shop.py", "def f(): ...\n")]);
    let second = digest();
    assert_ne!(second, first);
    write(&site, &[("lib-2.0.dist-info/METADATA", "")]);
    assert_ne!(digest(), second);
}
