#[test]
fn dump() {
    let Ok(list) = std::fs::read_to_string("/tmp/d/list") else { return };
    for path in list.lines() {
        let Ok(text) = std::fs::read_to_string(path) else { continue };
        let s = crate::source(path, &text);
        let i = s.instrumented();
        let a = oxc::allocator::Allocator::default();
        if s.parse(&a).diagnostics.is_empty() {
            for t in [&i.probed, &i.full] { let c = crate::source(path, t); let d = c.parse(&a).diagnostics; if !d.is_empty() { println!("BAD {path} {:?}", d.iter().next()); } }
        }
        ecg_javascript::outline(&s, |_, _| None);
        std::fs::write(path, &i.full).unwrap();
    }
}
