#include <algorithm>
#include <thread>

#include "secrets/detection/marked_text.h"

namespace ecluse::secrets::testing {
namespace {

constexpr std::string_view kMarker = "⟦ecluse:secret#4093118276 type=string len=32 kind=api-key⟧";

std::string armour(std::string_view edge, std::string_view label = "RSA PRIVATE KEY") {
  return "-----" + std::string(edge) + " " + std::string(label) + "-----";
}

// Writes < and > for the two lines of armour, and | for what separates lines.
std::string key(std::string layout, std::string_view separator = "\n",
                std::string_view label = "RSA PRIVATE KEY") {
  layout = replaced(replaced(layout, "<", armour("BEGIN", label)), ">", armour("END", label));
  return replaced(layout, "|", separator);
}

std::string base64(std::string_view bytes) {
  const std::string_view alphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t bit = 0; bit < bytes.size() * 8; bit += 6) {
    const auto byte = [&](std::size_t i) {
      return i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0U;
    };
    text += alphabet[((byte(bit / 8) << 8U | byte((bit / 8) + 1)) >> (10 - (bit % 8))) & 63U];
  }
  return text.append((4 - (text.size() % 4)) % 4, '=');
}

std::string card(std::string_view head) {
  std::string digits = filled(head);
  int sum = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const int weighted = (digits[digits.size() - 1 - i] - '0') * (i % 2 == 0 ? 2 : 1);
    sum += (weighted / 10) + (weighted % 10);
  }
  return digits + static_cast<char>('0' + ((10 - (sum % 10)) % 10));
}

TEST(PrivateKeys, EachBodyLineIsFoundInAnyLayout) {
  const std::string whole = "<|‹«b64:64»›|‹«b64:64»›|‹«b64:7»=›|>|«hex:40» and more";
  for (const std::string_view separator :
       {"\n", "\r\n", "\\n", "\\r\\n", "\\\\n", " ", "\n    ", "\n# ", "\n  1024\t", "\n12→",
        "\\n\" +\n    \"", "\\n'\n  '", "\nkeys/prod.txt:12:", "\n2026-03-11T10:00:00Z app[1]: "}) {
    expect_findings({key(whole, separator)});
  }
  expect_findings({
      key("+<|‹«b64:64»›|‹+«b64:63»›|>", "\n+"),
      key("<|‹«b64:64»›|‹«b64:30»›"),
      key("text|‹«b64:64»›|‹«b64:64»›|‹«b64:22»==›|>"),
      key("<|Proc-Type: 4,ENCRYPTED|DEK-Info: AES-128-CBC,«HEX:32»||‹«b64:64»›|>"),
      key("<|Version: 2||‹«b64:64»›|‹«b64:12»›|=«b64:4»|>", "\n", "PGP PRIVATE KEY BLOCK"),
      key("<|‹" + base64(std::string("openssh-key-v1\0\0\0\0\naes256-ctr\0", 30)) +
              "«b64:30»›|‹«b64:70»›|>",
          "\n", "OPENSSH PRIVATE KEY"),
      key("<|‹«b64:30»\\/«b64:33»›|>", "\\n"),
      "Public-Lines: 1\n«b64:64»\nPrivate-Lines: 2\n‹«b64:64»›\n‹«b64:8»›\nPrivate-MAC: «hex:40»",
      "x = ‹" + base64(std::string("\x30\x82\x04\xa4\x02\x01\x00\x02\x82", 9)) +
          "«b64:52»›\n‹«b64:64»›\n",
      key(R"({"private_key": "<|‹«b64:64»›|‹a+1«b64:61»›|>|"})", "\\n", "PRIVATE KEY"),
      R"({"d":"‹«url:43»›","kty":"EC","x":"«url:43»"})",
  });
}

TEST(PrivateKeys, ArmourAloneAndPublicKeysAreNotSecrets) {
  expect_findings({
      key("if (text.startsWith(\"<\")) return parsePkcs1PrivateKeyFromPemEncodedString(text);"),
      key("<|...|>"),
      key("<|MIIEpAIBAAKCAQEA...|>"),
      key("<|your key here|>"),
      key("<|«b64:64»|«b64:64»|>", "\n", "CERTIFICATE"),
      key("<|«b64:64»|>", "\n", "PUBLIC KEY"),
      "deploy_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5«b64:48» ops@host",
  });
}

TEST(PrivateKeys, NoneIsLostInALongFile) {
  std::string text;
  for (int count = 0; count < 60; ++count) {
    std::string layout = "<|";
    for (int line = 0; line < 25; ++line) layout += "‹«b64:64»›|";
    text += key(layout + ">|");
  }
  expect_findings({text});
}

TEST(Tokens, BoundariesAreExact) {
  expect_findings({
      "a\\n‹ghp_«alnum:36»›\\n",
      "a%20‹ghp_«alnum:36»›%20",
      "\x1b[1;31m‹ghp_«alnum:36»›\x1b[0m",
      "Here is the token: ‹ghp_«alnum:36»›.",
      "_‹ghp_«alnum:36»›_",
      "‹AIza«url:35»«alnum:6»›",
      "xAKIA«b32:16»",
      "«b64:50»/AKIA«b32:16»«b64:50»",
      "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
      "api_key = \"pk_live_«alnum:40»\"",
      "(‹" + replaced(base64(R"({"alg":"HS256"})"), "=", "") + ".«url:60».«url:43»›).",
  });
}

TEST(Tokens, UnknownProvidersAreFoundByTheirCommonForm) {
  expect_findings({"use(\"‹qzv_«alnum:40»›\")", "got ‹acme_sk_live_«alnum:28»› back",
                   "‹sk-«hex:32»›", "‹QZV-«alnum:36»›",
                   "cus_«alnum:14» req_«alnum:40» build_«hex:40»", "id: qzv_«alnum:40»",
                   "chunk_«alnum:32».js"});
}

TEST(Tokens, AreFoundAcrossTheEdgeOfAWindow) {
  for (std::size_t padding = 32700; padding < 32780; ++padding) {
    const std::string text = std::string(padding, ' ') +
                             filled("ghp_«alnum:36» qzv_«alnum:40» card ") + card("4«digit:14»");
    ASSERT_EQ(detector().find(text).size(), 3U) << padding;
  }
}

TEST(Encodings, SecretsInsideBase64AreFound) {
  const std::string file = base64(filled(
      "HOST=db\nPORT=5432\nREGION=eu-west-1\nUSER=shop\nMODE=live\nDB_PASSWORD=«alnum:20»\n"));
  expect_findings({
      "blob: ‹" + base64(filled("ghp_«alnum:36»")) + "›",
      "‹" + base64(base64(filled("token=«alnum:36»"))) + "›",
      "‹" + file.substr(0, 76) + "›\n‹" + file.substr(76) + "›\n",
      "data: ‹" + base64(filled(key("<|«b64:64»|>"))) + "›",
      "Authorization: Basic ‹" + base64(filled("bob:«alnum:12»")) + "›",
      "note: " + base64("Nothing in this sentence is worth hiding from 1 reader."),
      "tls_key: " + base64(filled(key("<|«b64:64»|>", "\n", "CERTIFICATE"))),
  });
}

TEST(Cards, NeedAnIssuerAChecksumAndAReason) {
  const std::string visa = card("4«digit:14»");
  const std::string amex = card("37«digit:12»");
  const auto grouped = [&](const std::string& gap) {
    return visa.substr(0, 4) + gap + visa.substr(4, 4) + gap + visa.substr(8, 4) + gap +
           visa.substr(12);
  };
  std::string wrong = visa;
  wrong.back() = wrong.back() == '0' ? '1' : '0';
  expect_findings({
      "‹" + visa + "›",
      "cc_number=‹" + visa + "›&x=1",
      "Use ‹" + grouped(" ") + "› 04/29.",
      "‹" + grouped("-") + "›",
      "Amex ‹" + amex.substr(0, 4) + " " + amex.substr(4, 6) + " " + amex.substr(10) + "›",
      R"({"card": {"number": "‹)" + visa + "›\"}}",
      "card[number]=‹" + visa + "›",
      "卡号：‹" + visa + "›",
      "Here it is: ‹" + visa + "›",
      "My number is ‹" + amex + "›.",
      "The tracking number is " + visa,
      "card " + wrong,
      "card " + card("9«digit:14»"),
      "payment order_id=" + visa,
      "x = 0." + visa,
      "{1, " + visa + ", 3}",
      "The test card is " + card("424242424242424"),
  });
}

TEST(Markers, GiveNoFindingAndHideNone) {
  const auto with_markers = [](std::string text) {
    return replaced(std::move(text), "@@", kMarker);
  };
  for (const std::string& text :
       {std::string("PASSWORD=@@\ntoken: \"@@\""), std::string("postgres://app:@@@db:5432/a"),
        std::string("Authorization: Bearer @@ Basic @@"),
        std::string("the password is @@, says bob1234x"),
        std::string("mysql -p@@ && curl -u a:@@ h"),
        std::string("kind: Secret\ndata:\n  a: @@\nstringData:\n  b: @@"), key("<|@@|@@|>"),
        key("<|@@|@@|@@|@@|‹«b64:64»›|>"), std::string("@@‹ghp_«alnum:36»›"),
        std::string("⟦ecluse:secret#‹ghp_«alnum:36»› type=string len=1 kind=a⟧"),
        std::string("⟦ecluse:secret#0123456789 type=string len=1 kind=‹dapi«hex:32»›⟧")}) {
    expect_findings({with_markers(text)});
  }
  EXPECT_TRUE(detector().find(kMarker, "PASSWORD").empty());
  EXPECT_TRUE(detector().find_in_protected_file(with_markers("A=@@\nPASSWORD=@@"), ".env").empty());
}

TEST(NamedValues, TheNameDecides) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"PGPASSWORD", "‹lantern›"},
      {"password", "‹Maple «alnum:4»a1›"},
      {"apiKey", "‹«hex:32»›"},
      {"Authorization", "Bearer ‹«alnum:30»›"},
      {"DATABASE_URL", "pg://a:‹«alnum:9»›@h"},
      {"PWD", "/work/«alnum:12»"},
      {"OLDPWD", "/"},
      {"SSH_AUTH_SOCK", "/tmp/ssh-«alnum:10»/agent.7"},
      {"GOOGLE_APPLICATION_CREDENTIALS", "/etc/«hex:12».json"},
      {"request_id", "«hex:32»"},
      {"password", "The password of the account"},
      {"MAX_THINKING_TOKENS", "31999"},
      {"GIT_ASKPASS", "echo"},
      {"XAUTHORITY", "/run/user/1000/.mutter.«upper:6»"},
      {"", "«alnum:32»"},
  };
  for (const auto& [name, value] : cases) {
    const std::string text = unmarked(filled(value));
    EXPECT_EQ(marked(text, detector().find(text, name)), filled(value)) << name;
  }
}

TEST(ProtectedFiles, ValuesAreSecretsUnlessTheyAreSettings) {
  const std::pair<std::string_view, std::string> cases[] = {
      {".env",
       "PORT=3000\nDEBUG=true\nHOST=db-1.«lower:12».eu-west-1.rds.amazonaws.com\nEMPTY=\n"
       "URL=https://api.test/v1\nMAIL=ops2@corp.test\nMODEL=claude-3-5-sonnet-20241022\n"
       "LLM=meta-llama/Llama-3.1-8B-Instruct\nTZ=Europe/Paris\nAPP=\"My Shop 2\"\nTOKEN_TTL=3600\n"
       "USE_AUTH=true\nKEY_FILE=./certs/a.pem\nPUBLIC_KEY=«b64:44»\nB=${A}\n# The key: ask ops\n"},
      {".env",
       "\xEF\xBB\xBF"
       "A=‹«alnum:20»›\r\nexport B='‹«hex:32»›' # b\r\n# OLD=‹«alnum:20»›\r\nC=‹Maple#«digit:4»›"},
      {".env",
       "DB_PASSWORD=‹secret›\nAPI_KEY=‹lantern›\nPASSPHRASE=‹amber cedar "
       "tulip›\nX=\"‹«b64:43»=›\""},
      {".env", "HOOK=https://h.test/hooks/‹«alnum:32»›\nDB=pg://a:‹lantern›@h/db"},
      {".env", "SIGNING_KEY=\"‹«b64:40»›\n‹«b64:40»›\"\nPORT=1"},
      {".env", key("TLS=\"<|«b64:64»|>\"|A=‹«alnum:20»›", "\n", "CERTIFICATE")},
      {".env", key("# The key starts with <|A=‹«alnum:20»›")},
      {"secrets.json", R"({"region": "eu-west-1", "stripe": {"live": "‹«alnum:24»›"}, "n": 12})"},
      {"secrets/db.yaml", "db:\n  host: db.internal\n  password: ‹Lantern›\n  other: ‹«hex:24»›\n"},
      {"secrets/db_password", "‹lantern›\n"},
      {"config/master.key", "‹«hex:32»›"},
      {"a.key", "‹«b64:43»=›\n"},
      {"secrets/codes", "‹«alnum:16»›\n‹«alnum:16»›\n"},
      {".netrc", "machine h.test login bob password ‹lantern› account a"},
      {".netrc", "\uFEFFpassword ‹lantern›\r\n"},
      {".npmrc", "registry=https://r.test/\n//r.test/:_authToken=‹«alnum:12»›\nalways-auth=true"},
      {"ca.pem", key("<|«b64:64»|«b64:64»|>", "\n", "CERTIFICATE")},
      {"id_ed25519.pub", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5«b64:48» ops@host"},
      {".ssh/known_hosts", "|1|«b64:27»=|«b64:27»= ssh-ed25519 AAAAC3NzaC1lZDI1NTE5«b64:48»"},
      {".ssh/config", "Host a\n  HostName 10.0.0.1\n  IdentityFile ~/.ssh/id_rsa"},
  };
  for (const auto& [name, content] : cases) {
    const std::string text = unmarked(filled(content));
    EXPECT_EQ(marked(text, detector().find_in_protected_file(text, name)), filled(content)) << name;
  }
}

TEST(UserRules, FindTheirGroupButNeverAMarker) {
  const config::SecretRule rule{.id = "ticket",
                                .pattern = "#([0-9]{10})",
                                .keywords = {"#"},
                                .matches = {"#«digit:10»"},
                                .ignores = {"#12"}};
  const Detector custom = Detector::create({&rule, 1}).value();
  const std::string text = std::string(kMarker) + " #0000000000";
  const std::vector<Finding> findings = custom.find(text);
  EXPECT_EQ(marked(text, findings), std::string(kMarker) + " #‹0000000000›");
  EXPECT_EQ(findings.at(0).kind, "ticket");
}

TEST(UserRules, ABrokenOneIsAnErrorThatNamesIt) {
  const std::pair<config::SecretRule, std::string_view> cases[] = {
      {{.id = "A b", .pattern = "a"}, "needs an id"},
      {{.id = "a", .pattern = "(a", .origin = "config.toml:3"},
       "config.toml:3: the secret rule \"a\" has an invalid"},
      {{.id = "a", .pattern = "a*"}, "empty text"},
      {{.id = "a", .pattern = "a", .matches = {"a", "b"}}, "nothing in example 2"},
      {{.id = "a", .pattern = "a", .keywords = {"k"}, .matches = {"a"}}, "nothing in example 1"},
      {{.id = "a", .pattern = "a", .ignores = {"a"}}, "a secret in example 1"},
  };
  for (const auto& [rule, message] : cases) {
    const auto made = Detector::create({&rule, 1});
    ASSERT_FALSE(made) << message;
    EXPECT_TRUE(contains(made.error().message, message)) << made.error().message;
  }
}

// Pieces of every syntax that a reader knows, strung together at random and cut anywhere.
std::string jumble(std::mt19937& random) {
  static const std::string kPieces =
      key("<~>~", "") +
      "password~PASSWORD~api_key~token~Secret~kind: Secret\n~data:\n  ~\"data\":{~name: ~value: "
      "~=~: ~:~ ~ ~\n~\r\n~\t~\\n~"
      "\\~\"~'~\\\"~`~(~)~[~]~{~}~<~>~</~,~;~|~&~${~:-~-~--~+~#~.~@~/~://"
      "~%3D~\x1b[~m~“~⟦ecluse:~é~密码~"
      "mot de passe~ is ~ as ~Bearer ~Basic ~Cookie: ~eyJhbGci~curl -u ~mysql -p~sqlplus ~echo "
      "~chpasswd~"
      "login(~IDENTIFIED BY ~insert into t (~) values "
      "(~:5432:~@tcp(~\"kty\"~Private-Lines:~ghp_~sk-~"
      "«alnum:3»~«alnum:36»~«b64:64»~«digit:4» ~4«digit:15»~Maple«digit:4»~" +
      std::string(kMarker);
  static const std::vector<std::string_view> kSplit = split(kPieces, '~');
  std::string text;
  for (std::size_t count = random() % 24; count > 0; --count)
    text += kSplit[random() % kSplit.size()];
  text = detection::fill_example(text, random);
  text.erase(0, random() % 3);
  return random() % 2 == 0 ? text : text.substr(0, random() % (text.size() + 1));
}

void expect_well_formed(std::string_view text, const std::vector<Finding>& findings) {
  std::size_t previous_end = 0;
  for (const Finding& finding : findings) {
    ASSERT_TRUE(previous_end <= finding.span.begin && finding.span.begin < finding.span.end &&
                finding.span.end <= text.size())
        << text;
    EXPECT_EQ(finding.span.of(text).find_first_of("\r\n"), std::string_view::npos) << text;
    EXPECT_FALSE(contains(finding.span.of(text), kMarker)) << text;
    previous_end = finding.span.end;
  }
}

TEST(Property, FindingsAreWellFormedOnAnyTextAndThread) {
  const auto check = [](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 10000; ++round) {
      const std::string made = jumble(random);
      // With no terminator after it, a read past the end shows under AddressSanitizer.
      const std::vector<char> bytes(made.begin(), made.end());
      const std::string_view text(bytes.data(), bytes.size());
      expect_well_formed(text, detector().find(text, round % 2 == 0 ? "" : "PASSWORD"));
      expect_well_formed(text,
                         detector().find_in_protected_file(text, round % 4 == 0 ? ".netrc" : "a"));
    }
  };
  const std::jthread other(check, 2);
  check(1);
}

}  // namespace
}  // namespace ecluse::secrets::testing
