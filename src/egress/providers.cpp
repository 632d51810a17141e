#include "egress/providers.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace ecluse::egress {
namespace {

constexpr std::array kModelHosts = {
    "api.anthropic.com",
    "api.openai.com",
    "*.api.openai.com",
    "chatgpt.com",
    "*.openai.azure.com",
    "*.services.ai.azure.com",
    "generativelanguage.googleapis.com",
    "*cloudcode-pa*.googleapis.com",
    "*aiplatform.googleapis.com",
    "bedrock-runtime*.amazonaws.com",
    "runtime.*.kiro.dev",
    "q.*.amazonaws.com",
    "codewhisperer.*.amazonaws.com",
    "cli-chat-proxy.grok.com",
    "api*.githubcopilot.com",
    "api.x.ai",
    "openrouter.ai",
    "api.mistral.ai",
    "api.deepseek.com",
    "api.groq.com",
    "api.cerebras.ai",
    "api.cohere.com",
    "api.fireworks.ai",
    "api.moonshot.ai",
    "api.together.xyz",
};

}  // namespace

Providers::Providers(std::span<const std::string> upstreams) {
  for (const std::string& text : upstreams) {
    Result<Url> url = Url::parse(text);
    if (!url) continue;
    if (url->destination.host.name == "0.0.0.0") url->destination.host = {"localhost"};
    upstreams_.push_back(Rule::covering(url->destination));
  }
}

bool Providers::include(const Destination& destination) const {
  const char* name = destination.host.name.c_str();
  return std::ranges::any_of(kModelHosts, [&](auto* p) { return ::fnmatch(p, name, 0) == 0; }) ||
         std::ranges::any_of(upstreams_, [&](auto& rule) { return rule.matches(destination); });
}

Result<Rule> rule_to_allow(std::string_view host) {
  ECLUSE_ASSIGN(Rule rule, Rule::parse(host));
  if (!rule.subdomains && Providers().include({rule.host, rule.port})) {
    return fail("it is a model provider, which is reached only through the gateway");
  }
  return rule;
}

}  // namespace ecluse::egress
