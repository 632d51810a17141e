"""Every dialect that the scripted provider speaks."""

from .dialect import Dialect
from .gemini import CodeAssist, Gemini, VertexArray
from .kiro import Kiro
from .openai import Chat, Responses

ANTHROPIC, CHAT, RESPONSES = Dialect(), Chat(), Responses()
GEMINI, GEMINI_ARRAY, CODE_ASSIST, KIRO = Gemini(), VertexArray(), CodeAssist(), Kiro()
DIALECTS = [ANTHROPIC, CHAT, RESPONSES, GEMINI, GEMINI_ARRAY, CODE_ASSIST, KIRO]
