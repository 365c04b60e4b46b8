"""Kyutai's delayed streams TTS, in this process or on its server."""
