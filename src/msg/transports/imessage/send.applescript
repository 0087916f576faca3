on run argv
	set theHandle to item 1 of argv
	set theText to item 2 of argv
	set isSms to (item 3 of argv is "SMS")
	tell application "Messages"
		if isSms then
			set theAccount to 1st account whose service type = SMS
		else
			set theAccount to 1st account whose service type = iMessage
		end if
		send theText to participant theHandle of theAccount
	end tell
end run
