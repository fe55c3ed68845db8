<#
.SYNOPSIS
Gathers a Windows host's scheduled tasks and their scripts for dimout, where no agent can run.

.DESCRIPTION
It runs nothing that it finds, and writes nothing but the folder Out. docs/collectors.md says what that holds.
It keeps to what PowerShell 2.0 has. Run it as an administrator.

.EXAMPLE
powershell -ExecutionPolicy Bypass -File collect.ps1 C:\Temp\dimout-etl02 D:\Jobs
#>
param(
    # The folder to write, which must not be there yet.
    [Parameter(Mandatory = $true, Position = 0)] [string] $Out,
    # Further scripts, or folders of them.
    [Parameter(Position = 1, ValueFromRemainingArguments = $true)] [string[]] $Path = @(),
    # Read a copy of a disk and not this machine. Its other drives are folders in it, such as D$.
    [string] $Disk,
    [string] $HostName = $env:COMPUTERNAME,
    # Windows' name for the time zone.
    [string] $Zone
)
Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'

$codeEnding = '\.(bat|cmd|ps1|psm1|vbs|py|pl|sql|ini|env|cfg|conf|properties|ya?ml|toml|dtsx|dtsconfig|kjb|ktr|jil)'
$value = '(?<secret>"[^"\r\n]*"|''[^''\r\n]*''|[^\s"'';<\x00]+)'
$name = '(pass|pwd|pw|secret|token|key|credential|auth)\w*'
$secretPlaces = @(
    "(bearer|basic)[ \t]+$value",
    "$name[`"']?\]?[ \t]*(=>|=|:)[ \t]*$value",
    "[ \t][-/]+[-a-z]*(pass|pwd|secret|token|key)[-a-z]*[ \t]+$value",
    "(identified by|password( is)?|quote pass|[ \t]/de(crypt)?|[ \t]/rp|ConvertTo-SecureString([ \t]+-[a-z]+)*)[ \t]+$value",
    "<[\w:]*(password|secret|token)[^>]*>(?<secret>[^<]+)",
    '://[^\s/@:]*:(?<secret>[^\s"'']+)@',
    "://[^\s?]*\?$value",
    "(?<=(mysql|mariadb)[^\r\n]*)[ \t]-p$value",
    "(?<=(sqlcmd|[io]sql|bcp|psexec|7z|plink|pscp)[^\r\n]*)[ \t][-/]pw?(?![a-z]{4,}[ \t]+[^-/\s])[ \t]*$value",
    "(?<=curl[^\r\n]*)[ \t](-u|--user)[ \t]*[`"']?[^\s:]*:$value",
    '(?<=(sqlplus|sqlldr|expdp|impdp|connect)[^\r\n]*)[ \t="''][a-z]\w*/(?<secret>[^\s@"'';\x00]+)',
    "net(\.exe)?[ \t]+use[ \t][^\r\n]*?(\\\\\S+|/u(ser)?:\S+)[ \t]+(?![/>&|])$value",
    "(?m)^[ \t]*user[ \t]+[^\s=]+[ \t]+$value",
    '(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?<secret>.*?)-----END',
    '(?m)^[ \t]*(@?rem[ \t]|::|#(?!!)|--[ \t])(?![ \t]*(owner|maintainer|author|contact))(?<secret>[^\r\n]+)',
    '(?<=(\b(where|values|update \S+ set)\b|(?m:^)[ \t]*(and|or) )[^\r\n]*)([=<>(,]|like) *N?(?<secret>''[^''\r\n]+'')'
)

function Exit-Refused([string] $Message, [string] $Hint) {
    [Console]::Error.WriteLine("error: $Message`nhint: $Hint")
    exit 2
}

# Puts "hidden" in each place where a secret usually stands. Paths, and variables that stand for a secret, stay.
function Hide-Secret([string] $Text, [switch] $KeepLength) {
    foreach ($place in $secretPlaces) {
        $found = [regex]::Matches($Text, $place, 'IgnoreCase')
        for ($i = $found.Count - 1; $i -ge 0; $i--) {
            $secret = $found[$i].Groups['secret']
            $start, $length = $secret.Index, $secret.Length
            if ($secret.Value -match '^"?([a-z]:\\|\\\\|%\w+%|%~?\d"?$|\$env:|\$\w+"?$|\()') { continue }
            if ($secret.Value -match '^(".*"|''.*'')$') { $start, $length = ($start + 1), ($length - 2) }
            $cover = if ($KeepLength) { 'x' * $length } else { 'hidden' }
            $Text = $Text.Remove($start, $length).Insert($start, $cover)
        }
    }
    $Text
}

# Where one of the host's paths lies within a folder that stands for C:.
function Join-HostPath([string] $Top, [string] $HostPath) {
    $rest = $HostPath.Substring(3)
    if ($HostPath -notlike 'C:*') { $rest = $HostPath.Substring(0, 1).ToUpper() + '$\' + $rest }
    [IO.Path]::Combine($Top, $rest.Replace('\', [string] [IO.Path]::DirectorySeparatorChar))
}

function Get-LocalPath([string] $HostPath) {
    if ($Disk) { return Join-HostPath $Disk $HostPath }
    # A 32-bit PowerShell is otherwise shown another System32.
    if ([IO.Directory]::Exists("$windows\Sysnative")) { return $HostPath -replace '\\System32\\', '\Sysnative\' }
    $HostPath
}

function Get-FileWithin([string] $Folder) {
    $local = Get-LocalPath $Folder
    if (-not [IO.Directory]::Exists($local)) { return }
    foreach ($file in [IO.Directory]::GetFiles($local, '*', 'AllDirectories')) { $Folder + $file.Substring($local.Length).Replace('/', '\') }
}

function Save-Copy([string] $HostPath, [byte[]] $Bytes) {
    $copy = Join-HostPath $root $HostPath
    [void] [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($copy))
    [IO.File]::WriteAllBytes($copy, $Bytes)
    $copied[$HostPath] = $true
}

# Copies the scripts that a text names, and theirs in turn. Relative names are tried in each of the folders.
function Copy-Named([string] $Text, [string[]] $Folders) {
    $known = $variables.Clone()
    $Text = $Text -replace '%~dp0\\?|\$PSScriptRoot\\?', ($Folders[0].Replace('$', '$$') + '\')
    foreach ($line in $Text -split '\r?\n') {
        foreach ($key in @($known.Keys)) { $line = $line -replace "%$key%|\`$(env:)?$key\b(?!\s*=)", $known[$key].Replace('$', '$$') }
        if ($line -match '^\s*(?:set\s+"?|\$)(\w+)\s*=\s*["'']?([a-z]:\\[^"'']*)') { $known[$matches[1]] = $matches[2].Trim() }
        if ($line -match '\b(?:cd|pushd|Set-Location)\s+(?:/d\s+)?["'']?([a-z]:\\[^"''&;]*)') { $Folders += $matches[1].Trim() }
        foreach ($found in [regex]::Matches($line, "(?<=[`"'])[^`"']+$codeEnding(?=[`"'])|(?:\b[a-z]:)?[-\w.\\/]+$codeEnding\b", 'IgnoreCase')) {
            $named = $found.Value.Replace('/', '\')
            if ($named -match '^[a-z]:\\') { Copy-Script $named; continue }
            foreach ($folder in $Folders) { if ($folder -match '^[a-z]:') { Copy-Script "$folder\$named" } }
            # In quotes there may be a whole command.
            if ($named -match '\s') { Copy-Named $found.Value $Folders }
        }
    }
}

function Copy-Script([string] $HostPath) {
    do { $before = $HostPath; $HostPath = $HostPath -replace '\\\.?\\', '\' -replace '(\\[^\\]+?|(?<=:))\\\.\.\\', '\' } while ($HostPath -ne $before)
    if ($copied.ContainsKey($HostPath) -or $HostPath.Substring(2) -match '[<>|*?:"\x00-\x1f]') { return }
    $local = Get-LocalPath $HostPath
    if (-not [IO.File]::Exists($local)) { return }
    if ((New-Object IO.FileInfo $local).Length -gt 4MB) { Write-Warning "left out, at over 4 MB: $HostPath"; return }
    $text = Hide-Secret ([IO.File]::ReadAllText($local, [Text.Encoding]::Default))
    if ($text.IndexOf([char] 0) -ge 0) { Write-Warning "left out, as it is no text: $HostPath"; return }
    Save-Copy $HostPath ([Text.Encoding]::UTF8.GetBytes($text))
    Copy-Named $text @($HostPath.Substring(0, $HostPath.LastIndexOf('\')))
}

function Copy-Task([string] $HostPath) {
    $task = New-Object Xml.XmlDocument
    $task.XmlResolver = $null
    try { $task.LoadXml(([IO.File]::ReadAllText((Get-LocalPath $HostPath)) -replace '(?s)<!--.*?-->', '')) } catch [Xml.XmlException] {
        # dimout then lists it as a problem.
        Save-Copy $HostPath ([Text.Encoding]::UTF8.GetBytes('<Task'))
        return
    }
    foreach ($node in @($task.SelectNodes('//*[local-name()="Description" or local-name()="Documentation" or local-name()="Data"]'))) {
        [void] $node.ParentNode.RemoveChild($node)
    }
    foreach ($user in $task.SelectNodes('//*[local-name()="UserId"]')) {
        if ($Disk -or $user.InnerText -notlike 'S-1-5-21-*') { continue }
        try { $user.InnerText = (New-Object Security.Principal.SecurityIdentifier $user.InnerText).Translate([Security.Principal.NTAccount]).Value }
        catch { Write-Warning "no account has the id $($user.InnerText), which $HostPath runs as" }
    }
    foreach ($action in $task.SelectNodes('//*[local-name()="Exec"]')) {
        $command, $arguments, $folder = 'Command', 'Arguments', 'WorkingDirectory' | ForEach-Object { [string] $action.CreateNavigator().Evaluate("string(*[local-name()='$_'])") }
        # Masked together, since the program says which of its arguments is a password.
        $whole = Hide-Secret "$command `t$arguments"
        $command, $arguments = $whole -split " `t", 2
        $action['Command'].InnerText = $command
        if ($action['Arguments']) { $action['Arguments'].InnerText = [string] $arguments }
        Copy-Named "`"$($command.Trim('"'))`" $arguments" @($folder.Trim('"'))
    }
    Save-Copy $HostPath ([Text.Encoding]::Unicode.GetPreamble() + [Text.Encoding]::Unicode.GetBytes($task.OuterXml))
}

# A task of Windows 2003: fixed fields, and texts in UTF-16 whose lengths must not change.
function Copy-JobFile([string] $HostPath) {
    $bytes = [IO.File]::ReadAllBytes((Get-LocalPath $HostPath))
    $characters = New-Object char[] ([Math]::Floor($bytes.Length / 2))
    [Buffer]::BlockCopy($bytes, 0, $characters, 0, 2 * $characters.Length)
    $texts = @()
    for ($at = 35; $texts.Count -lt 5 -and $at -lt $characters.Length; $at += 1 + $length) {
        $length = [Math]::Min([int] $characters[$at], $characters.Length - $at - 1)
        $text = (-join $characters[$at..($at + $length)]).Substring(1).TrimEnd([char] 0)
        if ($texts.Count -eq 1) { $text = (Hide-Secret "$($texts[0]) $text" -KeepLength).Substring($texts[0].Length + 1) }
        if ($texts.Count -eq 4) { $text = ' ' * $text.Length }
        $text.CopyTo(0, $characters, $at + 1, $text.Length)
        $texts += $text
    }
    [Buffer]::BlockCopy($characters, 0, $bytes, 0, 2 * $characters.Length)
    Save-Copy $HostPath $bytes
    if ($texts.Count -ge 3) { Copy-Named "`"$($texts[0])`" $($texts[1])" @($texts[2]) }
}

$Out = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Out)
$root = [IO.Path]::Combine($Out, 'root')
$copied, $variables = @{}, @{}
$windows = 'C:\Windows'
if (Test-Path -LiteralPath $Out) { Exit-Refused "$Out is there already" 'choose another name' }
if (-not $HostName) { Exit-Refused 'the host has no name' 'add -HostName NAME' }
if ($Disk) {
    $Disk = (Resolve-Path -LiteralPath $Disk).ProviderPath
} else {
    $me = New-Object Security.Principal.WindowsPrincipal ([Security.Principal.WindowsIdentity]::GetCurrent())
    if (-not $me.IsInRole([Security.Principal.WindowsBuiltInRole]::Administrator)) {
        Exit-Refused 'only an administrator can read every task, and one that is left out would look removed' 'run it from an elevated prompt'
    }
    $windows = $env:SystemRoot
    if (-not $Zone) { $Zone = [Microsoft.Win32.Registry]::GetValue('HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\TimeZoneInformation', 'TimeZoneKeyName', [TimeZone]::CurrentTimeZone.StandardName).Split([char] 0)[0] }
    $machine = [Environment]::GetEnvironmentVariables('Machine')
    foreach ($key in $machine.Keys) { if ($key -match '^\w+$' -and $machine[$key] -match '^[a-z]:\\[^;]*$') { $variables[$key] = $machine[$key] } }
}
$Path = @($Path | Where-Object { $_ } | ForEach-Object { $_.TrimEnd('\') })
foreach ($one in $Path) {
    if ($one -notmatch '^[a-z]:\\' -or -not (Test-Path -LiteralPath (Get-LocalPath $one))) { Exit-Refused "$one is not there" 'give its whole path, with the drive' }
}

$isWhole = $false
try {
    [void] [IO.Directory]::CreateDirectory((Join-HostPath $root $windows))
    $facts = @("host=$HostName", "zone=$Zone") + @($variables.Keys | ForEach-Object { "%$_=$($variables[$_])" })
    [IO.File]::WriteAllLines((Join-HostPath $root 'C:\dimout-collected.txt'), [string[]] $facts)
    $variables['SystemDrive'] = 'C:'
    Get-FileWithin "$windows\System32\Tasks" | ForEach-Object { Copy-Task $_ }
    Get-FileWithin "$windows\Tasks" | Where-Object { $_ -like '*.job' } | ForEach-Object { Copy-JobFile $_ }
    foreach ($one in $Path) {
        Copy-Script $one
        Get-FileWithin $one | Where-Object { $_ -match "$codeEnding$" } | ForEach-Object { Copy-Script $_ }
    }
    [IO.File]::WriteAllLines([IO.Path]::Combine($Out, 'contents.txt'), [string[]] @($copied.Keys | Sort-Object | ForEach-Object { "masked $_" }))
    $isWhole = $true
} finally {
    # In a part, the tasks that were not reached would look removed.
    if (-not $isWhole -and (Test-Path -LiteralPath $Out)) { Remove-Item -LiteralPath $Out -Recurse -Force }
}
@"
$Out holds $($copied.Count) files, which its contents.txt lists.
Masking goes by pattern and can miss a secret: read the folder before it leaves this host.
Next, on a machine with dimout:
    dimout scan --root $([IO.Path]::GetFileName($Out))/root --out $HostName.bundle
    dimout import $HostName.bundle
"@
