# Runs a `powershell` fence. Both parameters are UTF-8 in base64.
param($moonfenceScript, $moonfenceConfig)

$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
if ($PSStyle) { $PSStyle.OutputRendering = 'PlainText' }

function ConvertFrom-Base64($encoded) {
    [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($encoded))
}

try {
    [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)

    # A string that looks like a date stays a string, in the versions that offer the choice.
    $config = & {
        $PSDefaultParameterValues = @{ 'ConvertFrom-Json:DateKind' = 'String' }
        ConvertFrom-Json (ConvertFrom-Base64 $moonfenceConfig)
    }

    # Ended by hand, because an `exit` in the script would drop a table that isn't printed yet.
    $moonfencePrinter = {
        Out-String -Stream -Width 4096 | ForEach-Object { [Console]::Out.WriteLine($_) }
    }.GetSteppablePipeline()
    $moonfencePrinter.Begin($true)
    try {
        & ([ScriptBlock]::Create((ConvertFrom-Base64 $moonfenceScript))) |
            ForEach-Object { $moonfencePrinter.Process($_) }
    } finally {
        $moonfencePrinter.End()
    }
    exit $LASTEXITCODE
} catch {
    [Console]::Error.WriteLine($_.ToString())
    exit 1
}
