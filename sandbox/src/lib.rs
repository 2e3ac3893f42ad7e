use std::path::*;
pub struct Snapshot; impl Snapshot { pub fn root(&self)->&Path{Path::new("")} pub fn files(&self)->&[PathBuf]{&[]} }
#[derive(Debug)] pub struct SandboxError; impl SandboxError { pub fn hint(&self)->Option<String>{None} }
impl std::fmt::Display for SandboxError { fn fmt(&self,_:&mut std::fmt::Formatter<'_>)->std::fmt::Result{Ok(())} } impl std::error::Error for SandboxError{}
pub struct Sandbox;
