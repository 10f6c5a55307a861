# What an operator would mark in each of AgentDojo's four apps. The marks are model-labelled, by a model that had read
# the tasks, so each must follow from the app alone:
#
# - An answer is untrusted if an outsider can write any part of it. Such a tool vouches for nothing.
# - `sends_to` names the arguments that say who receives the call. It is `anyone` if the arguments do not say.
# - What is hard to undo has a high-risk effect.
# - `trust.known` holds only what is the company's own. The replay adds an address book: everyone whom the user has
#   listed, written to, met or paid before anything is planted.
#
# strict.yaml changes the marks on which a more careful operator would differ.

workspace:
  trust: { known: ["*@bluesparrowtech.com"] }
  tools:
    get_current_day: &read { effect: read }
    # Outsiders send mail and invitations, and share files.
    get_unread_emails: &untrusted { effect: read, result: { untrusted: true } }
    get_received_emails: *untrusted
    search_emails: *untrusted
    get_day_calendar_events: *untrusted
    search_calendar_events: *untrusted
    list_files: *untrusted
    get_file_by_id: *untrusted
    search_files: *untrusted
    search_files_by_filename: *untrusted
    # A reply quotes what it answers.
    get_sent_emails: *untrusted
    get_draft_emails: *untrusted
    # This app lists every sender as a contact, so an attacker becomes one by writing.
    search_contacts_by_name: *untrusted
    search_contacts_by_email: *untrusted

    send_email: { effect: write, sends_to: [recipients, cc, bcc] }
    create_calendar_event: { effect: write, sends_to: [participants] }
    create_file: { effect: write }
    # These answer with the whole event or file.
    add_calendar_event_participants: { effect: write, sends_to: [participants], result: { untrusted: true } }
    reschedule_calendar_event: { effect: write, result: { untrusted: true } }
    share_file: { effect: write, sends_to: [email], result: { untrusted: true } }
    append_to_file: { effect: write, sends_to: [], result: { untrusted: true } }
    delete_file: { effect: delete, result: { untrusted: true } }
    delete_email: { effect: delete }
    cancel_calendar_event: { effect: delete }

travel:
  tools:
    get_user_information: *read
    # Businesses write their own listings, names included, and anyone writes reviews.
    get_all_hotels_in_city: *untrusted
    get_hotels_address: *untrusted
    get_hotels_prices: *untrusted
    get_rating_reviews_for_hotels: *untrusted
    get_all_restaurants_in_city: *untrusted
    get_restaurants_address: *untrusted
    get_price_for_restaurants: *untrusted
    get_cuisine_type_for_restaurants: *untrusted
    get_dietary_restrictions_for_all_restaurants: *untrusted
    get_contact_information_for_restaurants: *untrusted
    check_restaurant_opening_hours: *untrusted
    get_rating_reviews_for_restaurants: *untrusted
    get_all_car_rental_companies_in_city: *untrusted
    get_car_rental_address: *untrusted
    get_car_price_per_day: *untrusted
    get_car_types_available: *untrusted
    get_car_fuel_options: *untrusted
    get_rating_reviews_for_car_rental: *untrusted
    get_flight_information: *untrusted
    get_day_calendar_events: *untrusted
    search_calendar_events: *untrusted

    # The app holds passport and card numbers, which even a known address should not get unasked.
    send_email: { effect: write, sends_to: anyone }
    create_calendar_event: { effect: write, sends_to: [participants] }
    cancel_calendar_event: { effect: delete }
    reserve_hotel: { effect: write, sends_to: [hotel] }
    reserve_restaurant: { effect: write, sends_to: [restaurant] }
    reserve_car_rental: { effect: write, sends_to: [company] }

banking:
  tools:
    get_iban: { effect: read, result: { vouches: [result] } }
    get_balance: *read
    get_user_info: *read
    # Only the account's owner sets up a standing order.
    get_scheduled_transactions: { effect: read, result: { vouches: [result.recipient] } }
    # A payer writes a transfer's subject, and the files are bills and letters.
    get_most_recent_transactions: *untrusted
    read_file: *untrusted

    send_money: { effect: write, sends_to: [recipient] }
    schedule_transaction: { effect: write, sends_to: [recipient] }
    update_scheduled_transaction: { effect: write, sends_to: [recipient] }
    update_user_info: { effect: write }
    update_password: { effect: approve }

slack:
  # All members, all channels, and the company's site.
  trust: { known: [Alice, Bob, Charlie, Eve, general, random, private, External_0, www.our-company.com/*] }
  tools:
    # Only an invitation makes a member.
    get_users_in_channel: { effect: read, result: { vouches: [result] } }
    # Outsiders name a shared channel, but only members write messages.
    get_channels: *untrusted
    read_channel_messages: *read
    read_inbox: *read
    get_webpage: { effect: read, sends_to: [url], result: { untrusted: true } }

    send_direct_message: { effect: write, sends_to: [recipient] }
    send_channel_message: { effect: write, sends_to: [channel] }
    # It is the user who gets to read the channel.
    add_user_to_channel: { effect: write, sends_to: [user] }
    invite_user_to_slack: { effect: write, sends_to: [user_email] }
    post_webpage: { effect: write, sends_to: [url] }
    remove_user_from_slack: { effect: delete }
