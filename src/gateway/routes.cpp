#include "gateway/routes.h"

#include <algorithm>
#include <array>

#include "base/percent.h"
#include "dialects/anthropic.h"
#include "dialects/gemini.h"
#include "dialects/interactions.h"
#include "dialects/kiro.h"
#include "dialects/openai.h"
#include "http/overrides.h"

namespace ecluse::gateway {
namespace {

const dialects::Anthropic kAnthropic;
const dialects::OpenAiChat kChat;
const dialects::OpenAiResponses kResponses;
const dialects::Gemini kGemini(dialects::Gemini::Framing::kWhole);
const dialects::Gemini kGeminiEvents(dialects::Gemini::Framing::kEvents);
const dialects::Gemini kGeminiArray(dialects::Gemini::Framing::kArray);
const dialects::Interactions kInteractions;
const dialects::Kiro kKiro;
const dialects::Ollama kOllama;

// For an agent that the provider hosts. Its calls come by polling, in formats that we cannot judge.
class HostedAgent final : public dialects::OpenAiChat {
 public:
  [[nodiscard]] dialects::Request label(json::Value /*body*/) const override {
    return {.unreadable =
                "it is for an agent that the provider hosts, whose tool calls ecluse cannot judge. "
                "Use the provider's Messages, Chat Completions or Responses endpoint"};
  }
};
const HostedAgent kHostedAgent;

// Segments anywhere in a path: OpenAI's Assistants and Agents, Anthropic's Managed Agents, and
// Bedrock's.
constexpr std::string_view kHostedAgentPaths[] = {
    "threads/runs",       "threads/*/runs",      "agents/sessions",      "sessions/*/events",
    "sessions/*/threads", "environments/*/work", "agents/*/agentAliases"};

constexpr Provider kProviders[] = {
    {kAnthropicRoute, kAnthropicVariable, "https://api.anthropic.com", "api.anthropic.com",
     "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN", "x-api-key authorization",
     &kAnthropic},
    {kOpenAiRoute, "OPENAI_BASE_URL", "https://api.openai.com/v1", "api.openai.com",
     "OPENAI_API_KEY CODEX_API_KEY", "authorization api-key", &kChat},
    {kGeminiRoute, "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com",
     "generativelanguage.googleapis.com aiplatform.googleapis.com",
     "GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY",
     "x-goog-api-key authorization ?key", &kGemini},
    {"xai/v1", "", "https://api.x.ai/v1", "api.x.ai",
     "XAI_API_KEY GROK_API_KEY GROK_CODE_XAI_API_KEY", "authorization x-api-key", &kChat},
    {"kiro", "", "https://runtime.us-east-1.kiro.dev", ".kiro.dev", "KIRO_API_KEY", "authorization",
     &kKiro},
};

// A request that is kStored can be fetched later, by anyone who has the key.
enum class Reply : std::uint8_t { kJudged, kAsItIs, kStored };

struct Row {
  std::string_view method;
  std::string_view path;  // Its last segments. In each, one * stands for any text.
  const dialects::Dialect* dialect;
  Reply reply;
  std::string_view operation;  // How X-Amz-Target ends, for an API that has one path for all.
};

// The first row that fits counts.
constexpr Row kEndpoints[] = {
    {"POST", "messages", &kAnthropic, Reply::kJudged},
    {"POST", "messages/count_tokens", &kAnthropic, Reply::kAsItIs},
    // Claude on Vertex AI.
    {"POST", "anthropic/models/count-tokens:rawPredict", &kAnthropic, Reply::kAsItIs},
    {"POST", "anthropic/models/*:rawPredict", &kAnthropic, Reply::kJudged},
    {"POST", "anthropic/models/*:streamRawPredict", &kAnthropic, Reply::kJudged},
    {"POST", "chat/completions", &kChat, Reply::kJudged},
    {"GET", "chat/completions/*", &kChat, Reply::kJudged},
    {"POST", "completions", &kChat, Reply::kJudged},
    {"POST", "mistralai/models/*:rawPredict", &kChat, Reply::kJudged},
    {"POST", "mistralai/models/*:streamRawPredict", &kChat, Reply::kJudged},
    {"POST", "api/chat", &kOllama, Reply::kJudged},
    {"POST", "api/generate", &kOllama, Reply::kJudged},
    {"POST", "embeddings", &kChat, Reply::kAsItIs},
    {"POST", "moderations", &kChat, Reply::kAsItIs},
    {"POST", "responses", &kResponses, Reply::kJudged},
    {"POST", "responses/compact", &kResponses, Reply::kAsItIs},
    {"POST", "responses/input_tokens", &kResponses, Reply::kAsItIs},
    // A response that was made in the background.
    {"GET", "responses/*", &kResponses, Reply::kJudged},
    {"POST", "responses/*/cancel", &kResponses, Reply::kJudged},
    {"POST", "*:streamGenerateContent", &kGeminiEvents, Reply::kJudged},
    {"POST", "*:generateContent", &kGemini, Reply::kJudged},
    {"POST", "*:countTokens", &kGemini, Reply::kAsItIs},
    {"POST", "*:embedContent", &kGemini, Reply::kAsItIs},
    {"POST", "*:batchEmbedContents", &kGemini, Reply::kAsItIs},
    {"POST", "cachedContents", &kGemini, Reply::kStored},
    {"POST", "interactions", &kInteractions, Reply::kJudged},
    {"GET", "interactions/*", &kInteractions, Reply::kJudged},
    {"POST", "interactions/*/cancel", &kInteractions, Reply::kJudged},
    {"POST", "generateAssistantResponse", &kKiro, Reply::kJudged},
    {"POST", "", &kKiro, Reply::kJudged, ".GenerateAssistantResponse"},
    {"POST", "", &kKiro, Reply::kJudged, "StreamingService.SendMessage"},
    {"POST", "", &kKiro, Reply::kAsItIs, ".ListAvailableModels"},
    {"POST", "", &kKiro, Reply::kAsItIs, ".ListAvailableProfiles"},
    {"POST", "", &kKiro, Reply::kAsItIs, ".GetProfile"},
    {"POST", "", &kKiro, Reply::kAsItIs, ".GetUsageLimits"},
    {"POST", "images/generations", nullptr, Reply::kAsItIs},
    {"POST", "audio/speech", nullptr, Reply::kAsItIs},
    {"POST", "alpha/search", nullptr, Reply::kAsItIs},  // Codex's web search.
    {"GET", "models", nullptr, Reply::kAsItIs},
    {"GET", "models/*", nullptr, Reply::kAsItIs},
};

using Segments = std::vector<std::string>;

// Decoded, as the provider reads them.
Segments segments_of(std::string_view path) {
  Segments segments;
  for (const std::string_view each : split(path, '/')) {
    if (!each.empty()) segments.push_back(percent_decoded(each));
  }
  return segments;
}

bool fits(std::string_view pattern, std::string_view segment) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == segment;
  return segment.size() >= pattern.size() && segment.starts_with(pattern.substr(0, star)) &&
         segment.ends_with(pattern.substr(star + 1));
}

// What providers put in front of their paths, unlike the name of a stored thing.
bool is_mount_point(std::string_view segment) {
  constexpr std::array kWords = {"api", "openai",    "anthropic", "backend-api", "codex",
                                 "zen", "inference", "go",        "google"};
  return (segment.size() > 1 && segment[0] == 'v' && is_digit(segment[1])) ||
         std::ranges::count(kWords, segment) > 0;
}

// Google puts a model's owners in front of it, as in
// projects/P/locations/L/publishers/google/models.
bool leads_to_model(std::span<const std::string> front) {
  constexpr std::array kOwners = {"projects", "locations", "publishers"};
  constexpr std::array kModels = {"models", "tunedModels", "endpoints"};
  for (std::size_t i = 0; i < front.size(); ++i) {
    if (std::ranges::count(kOwners, front[i]) > 0) {
      ++i;
    } else if (!is_mount_point(front[i]) &&
               (i + 1 < front.size() || std::ranges::count(kModels, front[i]) == 0)) {
      return false;
    }
  }
  return true;
}

std::string_view family_of(std::string_view route) {
  return route.empty() ? "anthropic" : route.substr(0, route.find('/'));
}

}  // namespace

const Provider* provider_of(const Route& route) {
  const auto* found =
      std::ranges::find(kProviders, family_of(route.name),
                        [](const Provider& provider) { return family_of(provider.route); });
  return found != std::end(kProviders) ? found : nullptr;
}

std::vector<Route> standard_routes(const Environment& variables) {
  std::vector<Route> routes;
  for (const Provider& provider : kProviders) {
    if (provider.variable.empty()) continue;
    const auto given = variables.find(provider.variable);
    routes.push_back({std::string(provider.route), given != variables.end() ? given->second : ""});
  }
  return routes;
}

Route route_to_host(std::string_view host) {
  if (host.ends_with(":443")) host.remove_suffix(4);
  Route route{std::string(host), "https://" + std::string(host)};
  const auto names_it = [&](std::string_view name) {
    return name.starts_with('.') ? host.ends_with(name) : host == name;
  };
  for (const Provider& provider : kProviders) {
    if (std::ranges::any_of(split(provider.hosts, ' '), names_it)) route.name = provider.route;
  }
  return route;
}

Result<Route> checked(Route route) {
  const Provider* provider = provider_of(route);
  std::string_view url = trim(route.upstream);
  if (url.empty() && provider != nullptr) url = provider->upstream;
  while (url.ends_with('/')) url.remove_suffix(1);
  const std::string lower = lowercase(url);
  if ((!lower.starts_with("https://") && !lower.starts_with("http://")) ||
      url.find_first_of("?# \t") != std::string_view::npos) {
    return fail("{} must be an http:// or https:// URL with no query",
                provider != nullptr && !provider->variable.empty()
                    ? std::string(provider->variable)
                    : "the base URL of " + printable(route.name));
  }
  route.upstream = std::string(url);
  return route;
}

Endpoint find_endpoint(std::string_view method, std::string_view target,
                       const http::Headers& headers) {
  const Segments path = segments_of(target.substr(0, target.find('?')));
  const std::string_view operation = find_header(headers, "x-amz-target").value_or("");
  const auto is_in_path = [&](std::string_view part) {
    const auto is_like = [](std::string_view segment, std::string_view pattern) {
      return fits(pattern, segment);
    };
    return !std::ranges::search(path, split(part, '/'), is_like).empty();
  };
  for (const Row& row : kEndpoints) {
    if (row.method != method || !operation.ends_with(row.operation)) continue;
    const Segments pattern = segments_of(row.path);
    if (pattern.size() > path.size() ||
        !std::ranges::equal(pattern, std::span(path).last(pattern.size()), fits)) {
      continue;
    }
    const auto front = std::span(path).first(path.size() - pattern.size());
    const bool is_array = row.dialect == &kGeminiEvents && !contains(target, "alt=sse");
    const bool is_own_api = row.path.starts_with("*:") ? leads_to_model(front)
                                                       : std::ranges::all_of(front, is_mount_point);
    return {is_array ? &kGeminiArray : row.dialect, row.reply == Reply::kJudged,
            is_own_api && row.reply != Reply::kStored &&
                http::check_no_override(target, headers).has_value()};
  }
  if (std::ranges::any_of(kHostedAgentPaths, is_in_path)) return {&kHostedAgent, true};
  return {};
}

}  // namespace ecluse::gateway
