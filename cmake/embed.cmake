# Writes INPUT as the C string asset_NAME in OUTPUT.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE ${OUTPUT} "const char asset_${NAME}[] = \"${escaped}\";\n")
