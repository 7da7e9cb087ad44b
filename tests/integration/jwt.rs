//! `jwt`, beside PyJWT.

use crate::rig::*;

/// Makes a key of each kind, with its tokens and its entry in a JWKS.
const ISSUER: &str = r#"
import jwt as pyjwt
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

pairs = {"HS256": "a secret of well over thirty-two bytes", "RS256": rsa.generate_private_key(65537, 2048),
         "ES256": ec.generate_private_key(ec.SECP256R1()), "EdDSA": ed25519.Ed25519PrivateKey.generate()}
result = {"jwks": {"keys": []}, "kinds": []}
for algorithm, pair in pairs.items():
    private = public = half = pair
    if algorithm != "HS256":
        half = pair.public_key()
        private = pair.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
        public = half.public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)
    entry = pyjwt.get_algorithm_by_name(algorithm).to_jwk(half, as_dict=True)
    result["jwks"]["keys"].append(entry | {"kid": algorithm})
    token = lambda kid: pyjwt.encode({"sub": "åse"}, private, algorithm, {"kid": kid})
    result["kinds"].append({"algorithm": algorithm, "private": private, "public": public,
                            "token": token(algorithm), "of_unknown_key": token("retired")})"#;

const HOLDER: &str = r#"
local function refusal(...)
  local is_valid, why = pcall(jwt.verify, ...)
  return is_valid or why.kind
end
result = list.map(config.kinds, function(it)
  local options = {algorithm = it.algorithm}
  local own = jwt.sign({sub = "bo"}, it.private, options)
  local head, _, signature = table.unpack(str.split(it.token, "."))
  local other = list.find(config.kinds, function(other) return other ~= it end)
  local as_saved_on_windows = it.algorithm == "HS256" and it.public or "\u{FEFF}" .. it.public:gsub("\n", " \r\n  ")
  return {
    own = own,
    subjects = list.map({
      jwt.verify(it.token, it.public, options), jwt.verify(it.token .. "\n", as_saved_on_windows, options),
      jwt.verify(it.token, config.jwks, options), jwt.verify(own, config.jwks, options),
    }, "sub"),
    refusals = {
      refusal(it.of_unknown_key, config.jwks, options), refusal(other.token, it.public, options),
      refusal(head .. "." .. str.split(own, ".")[2] .. "." .. signature, it.public, options),
      refusal(it.token, other.public, options),
    },
  }
end)"#;

const READER: &str = r#"
import jwt as pyjwt
result = [pyjwt.decode(config["token"], config["public"], [config["algorithm"]]),
          jwt.verify(config["token"], config["public"], algorithm=config["algorithm"])]"#;

#[test]
fn tokens_of_every_algorithm_pass_to_and_from_pyjwt() {
    let project = Project::new();
    project.node("issuer", fetch("python", ISSUER));
    project.node("holder", fetch("lua", HOLDER));
    project.node("reader", fetch("python", READER));
    let server = project.serve("");
    let issued = server.call("issuer", json!({})).data();
    let held = server.call("holder", issued.clone()).data();
    for at in 0..4 {
        let mut kind = issued["kinds"][at].clone();
        assert_eq!(held[at]["subjects"], json!(["åse", "åse", "åse", "bo"]));
        let refusals = json!([
            "unauthorized",
            "unauthorized",
            "unauthorized",
            "fence_error"
        ]);
        assert_eq!(held[at]["refusals"], refusals, "{}", kind["algorithm"]);
        kind["token"] = held[at]["own"].clone();
        assert_eq!(
            server.call("reader", kind).data(),
            json!([{"sub": "bo"}, {"sub": "bo"}])
        );
    }
}

#[test]
fn openssls_certificates_and_older_rsa_keys_are_read() {
    let project = Project::new();
    for arguments in [
        "genrsa -traditional -out key.pem 2048",
        "req -x509 -key key.pem -subj /CN=issuer -out certificate.pem",
    ] {
        project.program("openssl").args(arguments).run().success();
    }
    let code = "local RS256 = {algorithm = 'RS256'}
        result = jwt.verify(jwt.sign({n = 1}, fs.read('key.pem'), RS256), fs.read('certificate.pem'), RS256)";
    project.node("n", fetch("lua", code));
    assert_eq!(
        project.json("call n --allow-read .").data(),
        json!({"n": 1})
    );
}

const HELPERS: &str = r#"
local secret, HS256 = "\255 not text", {algorithm = "HS256"}
local function check(claims, options)
  return jwt.verify(jwt.sign(claims, secret, HS256), secret, dict.merge(HS256, options or {}))
end
local function signed(header, claims)
  local text = (base64.encode(header) .. "." .. base64.encode(claims)):gsub("=", "")
  return text .. "." .. crypto.hmac("sha256", secret, text, "base64url")
end
result = "#;

#[test]
fn claims_are_checked_and_a_refusal_names_its_cause() {
    let project = Project::new();
    let run = |code: &str| {
        project.node("n", fetch("lua", &format!("{HELPERS}{code}")));
        project.json("call n")
    };
    let valid = "check({aud = {'a', 'b'}, iss = 'i', nbf = time.now(), exp = time.parse(4e9)},
        {audience = 'b', issuer = 'i'}).exp";
    assert_eq!(run(valid).data(), 4_000_000_000_i64);
    for (code, words) in [
        ("check{exp = os.time()}", "has expired"),
        ("check{nbf = time.now() + 30}", "not valid yet"),
        ("check({}, {audience = 'a'})", "has no `aud`"),
        ("check({}, {issuer = 'i'})", "has no `iss`"),
        ("check({aud = 'b'}, {audience = 'a'})", "another audience"),
        ("check({iss = 'j'}, {issuer = 'i'})", "another issuer"),
        ("check{aud = 'a'}", "give `audience`"),
        (
            r#"jwt.verify(signed('{"alg":"HS256"}', '{"exp":"soon"}'), secret, HS256)"#,
            "`exp`",
        ),
        (
            r#"jwt.verify(signed('{"alg":"none"}', '{}'), secret, HS256)"#,
            "malformed",
        ),
        ("jwt.verify(nil, secret, HS256)", "is missing"),
        ("jwt.verify('Bearer a.b.c', secret, HS256)", "leave out"),
        ("jwt.verify(('a'):rep(1e5), secret, HS256)", "64 KiB"),
    ] {
        run(code).has(words).error("unauthorized");
    }
    let deep = "(function()
        local der = ''
        for _ = 1, 1450 do der = string.pack('>BBs2', 0x30, 0x82, der) end
        local pem = '-----BEGIN PUBLIC KEY-----\\n' .. base64.encode(der) .. '\\n-----END PUBLIC KEY-----'
        return jwt.verify('a.b.c', pem, {algorithm = 'RS256'})
      end)()";
    for (code, kind, words) in [
        ("jwt.verify('a.b.c', secret)", "bad_request", "`algorithm`"),
        (
            "jwt.sign({}, secret, {algorithm = 'none'})",
            "bad_request",
            "HS256, RS256",
        ),
        ("check{exp = 'tomorrow'}", "bad_request", "`exp`"),
        ("jwt.verify('a.b.c', nil, HS256)", "fence_error", "`key`"),
        ("jwt.verify('a.b.c', '', HS256)", "fence_error", "empty"),
        (
            "jwt.sign({}, secret, {algorithm = 'ES256'})",
            "fence_error",
            "private key",
        ),
        (deep, "fence_error", "public key"),
    ] {
        run(code).has(words).error(kind);
    }
}
