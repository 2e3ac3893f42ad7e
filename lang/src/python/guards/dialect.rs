//! The two ways to write a test.
//!
//! Every body is written once, in pytest's words, and put into unittest's afterwards. So a body may hold any plain
//! statement, `assert` and `with mock.patch(..)` among them, and call any `Helper`, but of pytest it may use only:
//!
//! - `pytest.raises`, `pytest.warns`, `pytest.fail` and `pytest.approx`
//! - `tmp_path`, and `monkeypatch.chdir`, `setenv`, `delenv` and `setattr("dotted.name", value)` outside any block
//!
//! What a fixture would give, such as a session, is a `Helper` that is a context manager, around the lines by
//! `Writer::enclose`. A case with `Effect::Database` gets Django's test database, where the project has one.
